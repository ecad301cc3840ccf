/* Each thread's counters: their storage, the reading at each tick, and the last one at its death.
 */
#pragma once

#include "bpf/iotop.h"
#include "bpf/ring.bpf.h"
#include "bpf/target.bpf.h"
#include "vmlinux/io.h"

const volatile struct iotop_config config;
struct iotop_state state;

/* Keeps clang from working on a copy of `value` whose bounds the verifier does not know. */
#define OPAQUE(value) asm volatile("" : "+r"(value))

/* Only the thread itself adds to `counts`, and its waker while it sleeps, so none need a lock. */
struct thread {
    struct io_counts counts; /* those that the kernel keeps hold their value at the start */
    struct io_counts reported;
    struct thread_serial serial;
    struct io_owner at_exit; /* in a container, a task that was reaped no longer knows its IDs */
    u64 waits_since_ns, syncs_since_ns;
    bool is_started, is_exiting, was_reported;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct thread);
} threads SEC(".maps");

static __always_inline void count_unknown(u64 count)
{
    __sync_fetch_and_add(&state.uncounted, count);
}

/* Workers write back, and serve loop devices, for others: charging them would count I/O twice. */
static __always_inline bool acts_for_others(struct task_struct *task)
{
    return task->flags & PF_WQ_WORKER;
}

static __always_inline struct task_struct *current_issuer(void)
{
    struct task_struct *task = current_target();

    return task && !acts_for_others(task) ? task : NULL;
}

static __always_inline void read_kernel_counts(struct task_struct *task, struct io_counts *counts)
{
    if (bpf_core_field_exists(task->ioac.read_bytes)) {
        counts->of[COUNT_DISK_READ_BYTES] = task->ioac.read_bytes;
        counts->of[COUNT_DISK_WRITE_BYTES] = task->ioac.write_bytes;
        counts->of[COUNT_CANCELLED_BYTES] = task->ioac.cancelled_write_bytes;
    }
    counts->of[COUNT_MAJOR_FAULTS] = task->maj_flt;
}

static __always_inline struct thread *find_thread(struct task_struct *task)
{
    return bpf_task_storage_get(&threads, task, NULL, 0);
}

/* The thread and the iterator may both be here at once, so both must write the same serial. */
static __always_inline void start_thread(struct thread *thread, struct task_struct *task)
{
    /* A young task may have come from another cgroup, so there the fork makes the storage. */
    if (task->start_time < config.started_ns || core_config.target_mode == TARGET_CGROUP)
        read_kernel_counts(task, &thread->counts);
    thread->serial.start_ns = task->start_time;
    thread->serial.address = (u64)task;
    asm volatile("" ::: "memory");
    thread->is_started = true;
}

static __always_inline struct thread *thread_of(struct task_struct *task)
{
    struct thread *thread =
        bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

    /* Of two that create it at once, one is refused. */
    if (!thread)
        thread = find_thread(task);
    if (!thread)
        count_unknown(1);
    else if (!thread->is_started)
        start_thread(thread, task);
    return thread;
}

static __always_inline u32 kind_of(u64 number, bool is_compat)
{
    OPAQUE(number);
    if (number >= CALL_NUMBER_LIMIT)
        return CALL_NONE;
    return is_compat ? config.call_kinds[1][number] : config.call_kinds[0][number];
}

/*
 * A sync is timed from its first block request or its first sleep. A hook on syscall entry would
 * add only the CPU time before that, and make every other call half as dear again to trace.
 */
static __always_inline void time_any_sync(struct task_struct *task)
{
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
    u32 kind = kind_of(arch_syscall_number(regs), arch_in_compat_syscall(&task->thread_info));

    /* A result of 0 means that the call is over, and the task on its way back. */
    if ((kind != CALL_SYNC_FILE && kind != CALL_SYNC) || !PT_REGS_RC_CORE(regs))
        return;

    struct thread *thread = thread_of(task);
    if (thread && !thread->syncs_since_ns)
        thread->syncs_since_ns = bpf_ktime_get_ns();
}

static __always_inline void describe(struct task_struct *task, struct io_owner *owner)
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

static __always_inline void read_counts(struct task_struct *task, const struct thread *thread,
                                        struct io_counts *counts)
{
    *counts = thread->counts;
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

/* Too large for the stack. Only the tool's main thread runs the iterator. */
struct io_snapshot snapshot;

SEC("iter/task")
int read_threads(struct bpf_iter__task *ctx)
{
    struct task_struct *task = ctx->task;
    struct io_reading *reading = &snapshot.reading;

    if (!task || task->exit_state || acts_for_others(task))
        return 0;

    bool is_traced = is_target(task);
    struct thread *thread = is_traced ? thread_of(task) : find_thread(task);
    /* Storage without tracing means that the task has left the cgroup. */
    if (!thread || (!is_traced && thread->is_exiting))
        return 0;

    __builtin_memset(&snapshot, 0, sizeof(snapshot));
    describe(task, &reading->owner);
    reading->serial = thread->serial;
    reading->flags = is_traced ? 0 : READING_IS_LAST;
    read_counts(task, thread, &reading->counts);
    if (state.wants_history)
        read_history(task, &snapshot);

    /* A wait that is still going on is the one that matters most. */
    u64 since_ns = thread->waits_since_ns;
    if (since_ns && since_ns < reading->owner.seen_ns)
        reading->counts.of[COUNT_IO_WAIT_NS] += reading->owner.seen_ns - since_ns;

    /* When the buffer is full, the kernel runs us again for the same task. */
    if (bpf_seq_write(ctx->meta->seq, &snapshot, sizeof(snapshot)))
        return 0;
    thread->reported = reading->counts;
    thread->was_reported = true;
    if (!is_traced)
        bpf_task_storage_delete(&threads, task);
    return 0;
}

static __always_inline void send_title_in(struct task_struct *task, u64 size_bytes,
                                          bool is_one_string, const u32 room_bytes)
{
    struct title_record *record =
        ring_reserve(RECORD_TITLE, sizeof(*record) + room_bytes, RING_PART);
    long length;

    /* Nothing may be read before this test, or 6.1's verifier loses track of the record. */
    if (!record)
        return;

    const void *text = (const void *)task->mm->arg_start;
    describe(task, &record->owner);
    OPAQUE(size_bytes);
    if (size_bytes > room_bytes)
        size_bytes = room_bytes;
    if (is_one_string)
        length = bpf_probe_read_user_str(record->text, room_bytes, text);
    else
        length = bpf_probe_read_user(record->text, size_bytes, text) ?: (long)size_bytes;
    record->header.detail = length > 0 ? length : 0;
    ring_submit(record);
}

/* The command line of a process that may be gone before the next tick. */
static __always_inline void send_title(struct task_struct *task)
{
    u64 end = task->mm->arg_end, size_bytes = end - task->mm->arg_start;
    char last = 0;

    /* A new title that is longer than the arguments were runs on over their last NUL. */
    bpf_probe_read_user(&last, 1, (const void *)(end - 1));
    if (size_bytes <= TITLE_SHORT_BYTES && !last)
        send_title_in(task, size_bytes, false, TITLE_SHORT_BYTES);
    else
        send_title_in(task, size_bytes, last, TITLE_MAX_BYTES);
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
    if (is_target(child))
        thread_of(child);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
    if (acts_for_others(task))
        return 0;

    struct thread *thread = NULL;
    if (is_target(task))
        thread = thread_of(task);
    else if (core_config.target_mode == TARGET_CGROUP)
        thread = find_thread(task); /* it may have left since the last tick */
    if (thread) {
        describe(task, &thread->at_exit);
        thread->is_exiting = true;
        __sync_fetch_and_add(&state.exits_pending, 1);
        if (config.has_titles && task->pid == task->tgid && task->mm)
            send_title(task);
    }
    return 0;
}

static __always_inline void keep_unnamed(struct task_struct *task, const struct thread *thread)
{
    struct io_counts counts;

    read_counts(task, thread, &counts);
    for (int i = 0; i < COUNTER_COUNT; i++)
        if (counts.of[i] > thread->reported.of[i])
            __sync_fetch_and_add(&state.unnamed.of[i], counts.of[i] - thread->reported.of[i]);
    __sync_fetch_and_add(&state.unnamed_exits, 1);
}

/* Only now are its files closed, which is when the writes to a deleted one are cancelled. */
static __always_inline void send_last_reading(struct task_struct *task, struct thread *thread)
{
    struct exit_record *record = ring_reserve(RECORD_EXIT, sizeof(*record), RING_NOTE);

    if (record) {
        record->reading.owner = thread->at_exit;
        record->reading.serial = thread->serial;
        record->reading.flags = READING_IS_LAST;
        if (!task->signal->live.counter)
            record->reading.flags |= READING_ENDS_PROCESS;
        if (thread->was_reported)
            record->reading.flags |= READING_FOLLOWS_ANOTHER;
        read_counts(task, thread, &record->reading.counts);
        ring_submit(record);
    } else if (!state.has_ended) {
        keep_unnamed(task, thread);
    }
    __sync_fetch_and_add(&state.exits_pending, -1);
}

static __always_inline void end_wait(struct task_struct *task)
{
    struct thread *thread = find_thread(task);
    u64 since_ns = thread ? thread->waits_since_ns : 0;

    if (!since_ns)
        return;

    u64 now_ns = bpf_ktime_get_ns();
    /* Cleared first, so that a reading taken meanwhile never has the wait twice. */
    *(volatile u64 *)&thread->waits_since_ns = 0;
    if (now_ns > since_ns)
        *(volatile u64 *)&thread->counts.of[COUNT_IO_WAIT_NS] += now_ns - since_ns;
}

static __always_inline bool waits_for_io(struct task_struct *task)
{
    return BPF_CORE_READ_BITFIELD(task, in_iowait);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool is_preempted, struct task_struct *previous, struct task_struct *next)
{
    struct thread *thread;

    /* In an interrupt, the wake-up may have found the storage busy. */
    if (waits_for_io(next))
        end_wait(next);
    if (is_preempted)
        return 0;
    if (previous->__state == TASK_DEAD) {
        thread = find_thread(previous);
        if (thread && thread->is_exiting)
            send_last_reading(previous, thread);
    } else if (previous->__state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE) &&
               is_target(previous) && !acts_for_others(previous)) {
        time_any_sync(previous);
        thread = waits_for_io(previous) ? thread_of(previous) : NULL;
        if (thread)
            thread->waits_since_ns = bpf_ktime_get_ns();
    }
    return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct *task)
{
    if (waits_for_io(task))
        end_wait(task);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
    if (is_target(task))
        send_title(task);
    return 0;
}

/* A process that is killed never calls exit_group. An action starts with its handler. */
SEC("tp_btf/signal_deliver")
int BPF_PROG(on_signal, int number, void *details, void *action)
{
    struct task_struct *task = current_target();
    u64 handler = 0;

    if (!task || task->pid != task->tgid || !task->mm)
        return 0;
    bpf_probe_read_kernel(&handler, sizeof(handler), action);
    if (!handler)
        send_title(task);
    return 0;
}
