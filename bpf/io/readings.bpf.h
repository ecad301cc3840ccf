/* Reads the threads' counters, at each tick and at their death, and times their waits. */
#pragma once

#include "bpf/io/resident.bpf.h"
#include "bpf/io/threads.bpf.h"

/* The command that includes this defines these two. Both are given the running task, a target. */
static __always_inline void io_task_sleeps(struct task_struct *task);
static __always_inline void io_process_exits(struct task_struct *task,
                                             const struct io_owner *owner);

static __always_inline void io_read_counts(struct task_struct *task, const struct io_thread *thread,
                                           struct io_counts *counts)
{
    COPY_LARGE(counts, &thread->counts);
    read_kernel_counts(task, counts);
    for (int i = COUNT_DISK_READ_BYTES; i <= COUNT_MAJOR_FAULTS; i++)
        counts->of[i] -= thread->counts.of[i];
}

static __always_inline void read_proc_io(struct proc_io *io, const struct task_io_accounting *from)
{
    if (bpf_core_field_exists(from->rchar)) {
        io->of[PROC_READ_BYTES] += BPF_CORE_READ(from, rchar);
        io->of[PROC_WRITE_BYTES] += BPF_CORE_READ(from, wchar);
        io->of[PROC_READS] += BPF_CORE_READ(from, syscr);
        io->of[PROC_WRITES] += BPF_CORE_READ(from, syscw);
    }
    if (bpf_core_field_exists(from->read_bytes)) {
        io->of[PROC_DISK_READ_BYTES] += BPF_CORE_READ(from, read_bytes);
        io->of[PROC_DISK_WRITE_BYTES] += BPF_CORE_READ(from, write_bytes);
        io->of[PROC_CANCELLED_BYTES] += BPF_CORE_READ(from, cancelled_write_bytes);
    }
}

/* The sources of /proc/PID/io, read with our own counters so that no call is in both or neither. */
static __always_inline void read_history(struct task_struct *task, struct io_snapshot *snapshot)
{
    struct signal_struct___io *process = (void *)task->signal;

    read_proc_io(&snapshot->thread_history, &task->ioac);
    read_proc_io(&snapshot->dead_history, &process->ioac);
    if (task->group_leader->exit_state)
        read_proc_io(&snapshot->dead_history, &task->group_leader->ioac);
}

static __always_inline bool io_is_awaited(struct task_struct *task)
{
    return BPF_CORE_READ_BITFIELD(task, in_iowait);
}

/* A wait that is still going on matters most, and it may have begun before we did. */
static __always_inline u64 io_open_wait_ns(struct task_struct *task, struct io_thread *thread,
                                           u64 now_ns)
{
    u64 since_ns = thread->waits_since_ns;

    if (!io_is_awaited(task))
        return 0;
    if (!thread->was_reported && !since_ns && task->__state != TASK_RUNNING)
        thread->waits_since_ns = now_ns;
    return since_ns && since_ns < now_ns ? now_ns - since_ns : 0;
}

/* Should the task become a target again, it starts afresh. */
static __always_inline void io_stop_thread(struct io_thread *thread)
{
    thread->is_started = thread->was_reported = false;
    thread->departures++;
    thread->waits_since_ns = thread->syncs_since_ns = 0;
    __builtin_memset(&thread->counts, 0, sizeof(thread->counts));
    COPY_LARGE(&thread->reported, &thread->counts);
}

static __always_inline bool io_is_idle(struct task_struct *task, const struct io_thread *thread,
                                       u64 resident_pages)
{
    return thread->was_reported && thread->reported_runtime_ns == task->se.sum_exec_runtime &&
           task->__state != TASK_RUNNING && !io_is_awaited(task) &&
           (task->pid != task->tgid || thread->reported_pages == resident_pages);
}

/* Too large for the stack. One thread at a time runs the iterator. */
struct io_snapshot io_snapshot;

SEC("?iter/task")
int io_read_threads(struct bpf_iter__task *ctx)
{
    struct task_struct *task = ctx->task;
    struct io_reading *reading = &io_snapshot.reading;

    if (!task || task->exit_state || acts_for_others(task))
        return 0;

    bool is_traced = is_target(task);
    struct io_thread *thread = is_traced ? io_thread_of(task) : thread_that_left(task);
    if (!thread || (!is_traced && thread->is_exiting))
        return 0;

    u64 resident_pages = io_config.follows_memory && is_traced ? io_resident_pages(task) : 0;
    if (io_state.skips_idle && is_traced && io_is_idle(task, thread, resident_pages))
        return 0;

    /* Before the counters, so that what the thread does meanwhile is not taken for idleness. */
    u64 runtime_ns = task->se.sum_exec_runtime;
    reading->resident_pages = resident_pages;
    io_describe(task, &reading->owner);
    if (is_traced)
        thread->cgroup_id = reading->owner.cgroup_id;
    reading->owner.cgroup_id = thread->cgroup_id;
    reading->serial = thread->serial;
    reading->flags = is_traced ? 0 : READING_IS_LAST | READING_HAS_LEFT;
    io_read_counts(task, thread, &reading->counts);
    asm volatile("" ::: "memory");
    reading->counts.of[COUNT_IO_WAIT_NS] += io_open_wait_ns(task, thread, reading->owner.seen_ns);
    io_snapshot.thread_history = io_snapshot.dead_history = (struct proc_io){0};
    if (io_config.has_history && io_state.wants_history)
        read_history(task, &io_snapshot);

    /* When the buffer is full, the kernel runs us again for the same task. */
    if (bpf_seq_write(ctx->meta->seq, &io_snapshot, sizeof(io_snapshot)))
        return 0;
    COPY_LARGE(&thread->reported, &reading->counts);
    thread->reported_runtime_ns = runtime_ns;
    thread->reported_pages = resident_pages;
    thread->was_reported = true;
    if (!is_traced)
        io_stop_thread(thread);
    return 0;
}

SEC("?tp_btf/sched_process_fork")
int BPF_PROG(io_on_fork, struct task_struct *parent, struct task_struct *child)
{
    if (is_target(child))
        io_thread_of(child);
    return 0;
}

/* An exec renames too. This is the first that is heard of a task that just became a target. */
SEC("?tp_btf/task_rename")
int BPF_PROG(io_on_rename, struct task_struct *task)
{
    if (is_target(task) && !acts_for_others(task))
        io_thread_of(task);
    return 0;
}

SEC("?tp_btf/sched_process_exit")
int BPF_PROG(io_on_exit, struct task_struct *task)
{
    if (acts_for_others(task))
        return 0;

    bool is_traced = is_target(task);
    struct io_thread *thread = is_traced ? io_thread_of(task) : thread_that_left(task);
    if (thread) {
        io_describe(task, &thread->at_exit);
        if (!is_traced)
            thread->at_exit.cgroup_id = thread->cgroup_id;
        thread->is_exiting = true;
        atomic_add(&io_state.exits_pending, 1);
        if (is_traced && task->pid == task->tgid)
            io_process_exits(task, &thread->at_exit);
    }
    return 0;
}

static __always_inline void keep_unnamed(struct task_struct *task, const struct io_thread *thread)
{
    struct io_counts counts;

    io_read_counts(task, thread, &counts);
#pragma nounroll
    for (int i = 0; i < COUNTER_COUNT; i++)
        if (counts.of[i] > thread->reported.of[i])
            atomic_add(&io_state.unnamed.of[i], counts.of[i] - thread->reported.of[i]);
    atomic_add(&io_state.unnamed_exits, 1);
}

/* Only now are its files closed, which is when the writes to a deleted one are cancelled. */
static __always_inline void send_last_reading(struct task_struct *task, struct io_thread *thread)
{
    struct io_last_reading *record =
        ring_reserve(RECORD_IO_LAST_READING, sizeof(*record), RING_NOTE);

    if (record) {
        COPY_LARGE(&record->reading.owner, &thread->at_exit);
        record->reading.serial = thread->serial;
        record->reading.resident_pages = 0;
        record->reading.flags = READING_IS_LAST;
        if (!task->signal->live.counter)
            record->reading.flags |= READING_ENDS_PROCESS;
        if (thread->was_reported)
            record->reading.flags |= READING_FOLLOWS_ANOTHER;
        io_read_counts(task, thread, &record->reading.counts);
        ring_submit(record);
    } else if (!io_state.has_ended) {
        keep_unnamed(task, thread);
    }
}

static __always_inline void io_end_wait(struct task_struct *task)
{
    struct io_thread *thread = io_find_thread(task);
    u64 since_ns = thread ? thread->waits_since_ns : 0;

    if (!since_ns)
        return;

    u64 now_ns = bpf_ktime_get_ns();
    /* Cleared first, so that a reading taken meanwhile never has the wait twice. */
    *(volatile u64 *)&thread->waits_since_ns = 0;
    if (now_ns > since_ns)
        *(volatile u64 *)&thread->counts.of[COUNT_IO_WAIT_NS] += now_ns - since_ns;
}

SEC("?tp_btf/sched_switch")
int BPF_PROG(io_on_switch, bool is_preempted, struct task_struct *previous,
             struct task_struct *next)
{
    struct io_thread *thread;

    /* In an interrupt, the wake-up may have found the storage busy. */
    if (io_is_awaited(next))
        io_end_wait(next);
    if (is_preempted)
        return 0;
    if (previous->__state == TASK_DEAD) {
        thread = io_find_thread(previous);
        if (!thread || !thread->is_exiting)
            return 0;
        if (thread->is_started)
            send_last_reading(previous, thread);
        atomic_add(&io_state.exits_pending, -1);
    } else if (previous->__state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE) &&
               is_target(previous) && !acts_for_others(previous)) {
        io_task_sleeps(previous);
        thread = io_is_awaited(previous) ? io_thread_of(previous) : NULL;
        if (thread)
            thread->waits_since_ns = bpf_ktime_get_ns();
    }
    return 0;
}

SEC("?tp_btf/sched_wakeup")
int BPF_PROG(io_on_wakeup, struct task_struct *task)
{
    if (io_is_awaited(task))
        io_end_wait(task);
    return 0;
}
