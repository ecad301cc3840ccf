/* What the stack sampler reads of a task and of the scheduler. */
#pragma once

#include "vmlinux/task.h"

#define TASK_FROZEN 0x8000

struct cfs_bandwidth {
    u64 throttled_time;
} KERNEL_TYPE;

struct task_group {
    struct task_group *parent;
    struct cfs_bandwidth cfs_bandwidth;
} KERNEL_TYPE;

struct task_struct___sampled {
    struct task_group *sched_task_group;
    unsigned in_execve : 1;
    unsigned long nvcsw, nivcsw;
    unsigned long sas_ss_sp, sas_ss_size;
    u64 self_exec_id;
} KERNEL_TYPE;

#define BPF_MAP_TYPE_PERF_EVENT_ARRAY 4
#define BPF_F_CURRENT_CPU 0xffffffffULL

struct bpf_perf_event_value {
    u64 counter, enabled, running;
};
