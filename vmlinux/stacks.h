/* What bpf/process and bpf/stacks read of a task and its memory. */
#pragma once

#include "vmlinux/task.h"

#define MM_ANONPAGES 1

struct task_struct___stacks {
    unsigned in_execve : 1;
    unsigned long nvcsw, nivcsw;
    unsigned long sas_ss_sp, sas_ss_size;
    u64 self_exec_id;
} KERNEL_TYPE;

static inline __attribute__((always_inline)) struct task_struct___stacks *
stack_fields(struct task_struct *task)
{
    return (void *)task;
}

struct percpu_counter___stacks {
    s64 count;
} KERNEL_TYPE;

/* From 6.2. */
struct mm_struct___percpu_rss {
    struct percpu_counter___stacks rss_stat[MM_ANONPAGES + 1];
} KERNEL_TYPE;

struct mm_rss_stat___stacks {
    struct {
        s64 counter;
    } KERNEL_TYPE count[MM_ANONPAGES + 1];
} KERNEL_TYPE;

struct mm_struct___atomic_rss {
    struct mm_rss_stat___stacks rss_stat;
} KERNEL_TYPE;

/* struct bpf_perf_event_data, which is ABI. */
struct perf_context {
#ifdef __TARGET_ARCH_arm64
    u64 registers[34];
#else
    u64 registers[21];
#endif
    u64 period, address;
};
