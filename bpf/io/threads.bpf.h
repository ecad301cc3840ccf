/* Each thread's counters. */
#pragma once

#include "bpf/core/ring.bpf.h"
#include "bpf/io/io.h"
#include "bpf/io/owner.bpf.h"
#include "vmlinux/io.h"

const volatile struct io_config io_config;
struct io_state io_state;

/* Only the thread itself adds to `counts`, and its waker while it sleeps, so none need a lock. */
struct io_thread {
    struct io_counts counts; /* those that the kernel keeps hold their value at the start */
    struct io_counts reported;
    struct thread_serial serial;
    struct io_owner at_exit; /* in a container, a task that was reaped no longer knows its IDs */
    u64 cgroup_id;           /* the last in which it was traced */
    u64 waits_since_ns, syncs_since_ns;
    u64 reported_runtime_ns, reported_pages;
    u32 departures; /* from the targets */
    bool is_started, is_exiting, was_reported;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct io_thread);
} io_threads SEC(".maps");

static __always_inline void io_count_unknown(u64 count)
{
    atomic_add(&io_state.uncounted, count);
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

static __always_inline struct io_thread *io_find_thread(struct task_struct *task)
{
    return bpf_task_storage_get(&io_threads, task, NULL, 0);
}

/* The thread and the iterator may both be here at once, so both must write the same serial. */
static __always_inline void io_start_thread(struct io_thread *thread, struct task_struct *task)
{
    /* Where a young task may have been a bystander, its fork or exec makes the storage. */
    if (task->start_time < io_config.started_ns || io_config.targets_come_and_go)
        read_kernel_counts(task, &thread->counts);
    thread->cgroup_id = task->cgroups->dfl_cgrp->kn->id;
    thread->serial.start_ns = task->start_time + thread->departures;
    thread->serial.address = (u64)task;
    asm volatile("" ::: "memory");
    thread->is_started = true;
}

static __always_inline struct io_thread *io_thread_of(struct task_struct *task)
{
    struct io_thread *thread =
        bpf_task_storage_get(&io_threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

    /* Of two that give a task its first storage at once, even for two maps, one is refused. */
    if (!thread)
        thread = bpf_task_storage_get(&io_threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!thread)
        io_count_unknown(1);
    else if (!thread->is_started)
        io_start_thread(thread, task);
    return thread;
}

/* The counters of a task that is not a target, if it was one since the last tick. */
static __always_inline struct io_thread *thread_that_left(struct task_struct *task)
{
    struct io_thread *thread = io_config.targets_come_and_go ? io_find_thread(task) : NULL;

    return thread && thread->is_started ? thread : NULL;
}
