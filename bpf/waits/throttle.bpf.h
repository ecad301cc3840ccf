/* The time that cpu.max has taken from a task's cgroup. */
#pragma once

#include "bpf/core/core.bpf.h"
#include "vmlinux/sched.h"

#define THROTTLE_MAX_DEPTH 8

/* Of its cgroup and those above it, summed over the CPUs. */
static __always_inline u64 cgroup_throttled_ns(struct task_struct *task)
{
    u64 total_ns = 0;

    if (!bpf_core_field_exists(((struct cfs_bandwidth *)0)->throttled_time))
        return 0;

    struct task_group *group = ((struct task_struct___sampled *)task)->sched_task_group;
    for (int depth = 0; depth < THROTTLE_MAX_DEPTH && group; depth++, group = group->parent)
        total_ns += group->cfs_bandwidth.throttled_time;
    return total_ns;
}
