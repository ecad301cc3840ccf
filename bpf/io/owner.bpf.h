#pragma once

#include "bpf/core/target.bpf.h"
#include "bpf/io/owner.h"

/* Spelt out as loads and stores, a large copy takes the verifier long, and so a tool's start. */
#define COPY_LARGE(to, from) bpf_probe_read_kernel(to, sizeof(*(to)), from)

static __always_inline void io_describe(struct task_struct *task, struct io_owner *owner)
{
    struct task_struct *leader = task->group_leader;

    *owner = (struct io_owner){
        .seen_ns = bpf_ktime_get_ns(),
        .process_start_ns = leader->start_time,
        .thread_start_ns = task->start_time,
        .cgroup_id = task->cgroups->dfl_cgrp->kn->id,
        .pid = task_pid(task),
        .tid = task_tid(task),
        .uid = task->real_cred->euid.val,
        .is_io_worker = !!(task->flags & PF_IO_WORKER),
        .is_kernel_thread = !!(task->flags & PF_KTHREAD),
    };
    bpf_probe_read_kernel_str(owner->process_comm, COMM_BYTES, leader->comm);
    bpf_probe_read_kernel_str(owner->thread_comm, COMM_BYTES, task->comm);
}
