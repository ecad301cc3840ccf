/* The targets' forks, execs, exits and signals. */
#pragma once

#include "bpf/flow/times.bpf.h"

#define SIGKILL 9

static __always_inline void *reserve_note(struct task_struct *task, u8 type, u32 size_bytes,
                                          u32 detail)
{
    struct traced_thread *thread = thread_of(task);

    if (!thread) {
        ring_count_lost(RING_NOTE);
        return NULL;
    }

    struct record *record = ring_reserve(type, size_bytes, RING_NOTE);
    if (record)
        sign(record, thread, detail);
    return record;
}

static __always_inline void send_note(struct task_struct *task, u8 type, u32 detail)
{
    struct record *record = reserve_note(task, type, sizeof(*record), detail);

    if (record)
        ring_submit(record);
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(calls_fork, struct task_struct *parent, struct task_struct *child)
{
    if (child->tgid != parent->tgid && is_target(parent))
        send_note(parent, RECORD_FORK, task_pid(child));
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(calls_exec, struct task_struct *task, int old_pid, struct linux_binprm *program)
{
    if (!is_target(task))
        return 0;

    struct traced_thread *thread = thread_of(task);
    struct scratch *scratch = scratch_of(SCRATCH_EXEC);
    if (!thread || !scratch) {
        ring_count_lost(RING_NOTE);
        return 0;
    }

    /* A thread that execs takes over the ID of the process. */
    u32 old_tid = thread->tid;
    thread->tid = thread->pid;
    scratch->used_bytes = 0;

    struct item *item = item_begin(scratch, CAPTURE_STRING, 0);
    if (item)
        item_end(scratch, item,
                 bpf_probe_read_kernel_str(item + 1, CAPTURE_PATH_BYTES, program->filename));
    capture_bytes(SCRATCH_EXEC, CAPTURE_TEXT, task->mm->arg_start,
                  task->mm->arg_end - task->mm->arg_start, CAPTURE_ITEM_BYTES);
    forget_names(thread);

    struct exec_record exec = {header_for(thread, RECORD_EXEC, old_tid),
                               .item_bytes = scratch->used_bytes};
    send_with_items(&exec.header, sizeof(exec), scratch, RING_NOTE, &thread->last_ns);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(calls_exit, struct task_struct *task)
{
    if (!is_target(task))
        return 0;

    struct signal_struct *signal = task->signal;
    u32 status = task->exit_code;
    barrier_var(status);
    if (signal->flags & SIGNAL_GROUP_EXIT)
        status = signal->group_exit_code;

    struct thread_exit *exit = reserve_note(task, RECORD_THREAD_EXIT, sizeof(*exit), status);
    if (exit) {
        exit->cpu_ns = cpu_time_ns(task);
        exit->process_start_ns = task->group_leader->start_time;
        exit->is_last = !signal->live.counter;
        ring_submit(exit);
    }
    return 0;
}

SEC("tp_btf/signal_deliver")
int BPF_PROG(calls_signal, int number)
{
    struct task_struct *task = current_target();

    if (!task)
        return 0;
    /* The kernel ends a whole process with a SIGKILL to each thread, whatever the real cause. */
    if (number == SIGKILL)
        number = task->pid == task->tgid ? task->signal->group_exit_code & 0x7f : 0;
    if (number)
        send_note(task, RECORD_SIGNAL, number);
    return 0;
}
