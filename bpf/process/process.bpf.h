/* Tells of the targets' forks, execs and exits. The programs load only when they are asked for. */
#pragma once

#include "bpf/core/records.h"
#include "bpf/core/ring.bpf.h"
#include "bpf/core/target.bpf.h"
#include "bpf/process/process.h"
#include "vmlinux/stacks.h"

/* For a command that must act on a child at once. */
const volatile bool process_forks_wake;

/* The number that a process or thread knows itself by. */
static __always_inline u32 own_number(struct pid *pid)
{
    return upid_at(pid, pid->level).nr;
}

static __always_inline void process_identify(struct task_struct *task,
                                             struct process_identity *identity)
{
    identity->start_ns = task->group_leader->start_time;
    identity->exec_count = stack_fields(task)->self_exec_id;
    identity->start_stack = task->mm->start_stack;
    identity->cgroup_id = task->cgroups->dfl_cgrp->kn->id;
    identity->own_pid = own_number(task->group_leader->thread_pid);
    identity->uid = task->real_cred->euid.val;
    bpf_probe_read_kernel(identity->comm, sizeof(identity->comm), task->group_leader->comm);
}

static __always_inline struct process_record *process_begin_record(u8 type, u32 size_bytes,
                                                                   struct task_struct *task)
{
    struct process_record *record = ring_reserve(type, size_bytes, RING_NOTE);

    if (record) {
        record->header.pid = task_pid(task);
        record->header.tid = task_tid(task);
        process_identify(task, &record->identity);
    }
    return record;
}

SEC("?tp_btf/sched_process_fork")
int BPF_PROG(process_forks, struct task_struct *parent, struct task_struct *child)
{
    if (parent->tgid == child->tgid || !is_target(child))
        return 0;

    struct process_record *fork = process_begin_record(RECORD_PROCESS_FORK, sizeof(*fork), parent);
    if (fork) {
        fork->header.detail = task_pid(child);
        fork->child_start_ns = child->start_time;
        fork->header.wakes_consumer |= process_forks_wake;
        ring_submit(fork);
    }
    return 0;
}

SEC("?tp_btf/sched_process_exec")
int BPF_PROG(process_execs, struct task_struct *task)
{
    struct process_exec_record *exec =
        is_target(task) ? (void *)process_begin_record(RECORD_PROCESS_EXEC, sizeof(*exec), task)
                        : NULL;

    if (!exec)
        return 0;

    u64 size_bytes = task->mm->arg_end - task->mm->arg_start;
    if (size_bytes > sizeof(exec->cmdline))
        size_bytes = sizeof(exec->cmdline);
    if (!bpf_probe_read_user(exec->cmdline, size_bytes, (void *)task->mm->arg_start))
        exec->process.header.detail = size_bytes;
    /* The program may be gone in milliseconds, and its mount namespace with it. */
    exec->process.header.wakes_consumer = true;
    ring_submit(exec);
    return 0;
}

SEC("?tp_btf/sched_process_exit")
int BPF_PROG(process_exits, struct task_struct *task)
{
    /* A process that has left the target cgroup must still be forgotten. */
    if (task->signal->live.counter ||
        (core_config.target_mode != TARGET_CGROUP && !is_target(task)))
        return 0;

    struct process_record *exit = process_begin_record(RECORD_PROCESS_EXIT, sizeof(*exit), task);
    if (exit)
        ring_submit(exit);
    return 0;
}
