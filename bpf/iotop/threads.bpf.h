/* Each thread's counters, and who it is. */
#pragma once

#include "bpf/iotop/iotop.h"
#include "bpf/core/ring.bpf.h"
#include "bpf/core/target.bpf.h"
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
    u64 cgroup_id;           /* the last in which it was traced */
    u64 waits_since_ns, syncs_since_ns;
    u32 departures; /* from the target cgroup */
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
    thread->cgroup_id = task->cgroups->dfl_cgrp->kn->id;
    thread->serial.start_ns = task->start_time + thread->departures;
    thread->serial.address = (u64)task;
    asm volatile("" ::: "memory");
    thread->is_started = true;
}

static __always_inline struct thread *thread_of(struct task_struct *task)
{
    struct thread *thread =
        bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

    /* Of two that give a task its first storage at once, even for two maps, one is refused. */
    if (!thread)
        thread = bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!thread)
        count_unknown(1);
    else if (!thread->is_started)
        start_thread(thread, task);
    return thread;
}

/* The counters of a task that is not a target, if it was in the target cgroup since the last tick.
 */
static __always_inline struct thread *thread_that_left(struct task_struct *task)
{
    struct thread *thread = core_config.target_mode == TARGET_CGROUP ? find_thread(task) : NULL;

    return thread && thread->is_started ? thread : NULL;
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
