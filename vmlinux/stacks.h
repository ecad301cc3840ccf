/* What bpf/process and bpf/stacks read of a task and its memory. */
#pragma once

#include "vmlinux/task.h"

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

/* struct bpf_perf_event_data, which is ABI. */
struct perf_context {
#ifdef __TARGET_ARCH_arm64
    u64 registers[34];
#else
    u64 registers[21];
#endif
    u64 period, address;
};
