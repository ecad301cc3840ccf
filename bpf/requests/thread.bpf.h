/* What the tracing of requests keeps for a thread: its clocks, and the transfer in hand. */
#pragma once

#include "bpf/core/ring.bpf.h"
#include "bpf/core/target.bpf.h"
#include "bpf/requests/requests.h"

struct request_thread {
    u64 last_ns;
    u32 pid, tid;
    struct request_clocks clocks; /* as of its `switch_count` */
    u64 switch_count, asleep_before_poll_ns;
    u8 is_watched, owes_stack;
    u8 may_be_done; /* its last transfer was of a response, and perhaps its end */
    u64 serving;    /* the connection that it last served, since it last polled */
    u32 served_fd;  /* its descriptor, plus one */
    u64 write_began_ns;
    struct request_clocks write_began;

    /* A buffer, an array of iovecs, or neither if the bytes never were in the thread's memory. */
    u64 buffer, vectors, vector_count;
    struct transfer_facts facts;
    u32 walked_bytes, sent_bytes, budget_bytes;
    u32 fd;
    u8 is_write, is_tls, has_lost, is_polling, has_probes;
    u8 unseen_verdict; /* the last that was sent of it */

    u32 tls_fd;         /* the last socket on which it moved TLS, plus one */
    u64 tls_fd_session; /* the one whose function it was in then, or 0 */
    u64 tls_session, tls_buffer, tls_count_address;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct request_thread);
} request_threads SEC(".maps");

static __always_inline struct request_thread *request_thread_find(struct task_struct *task)
{
    return bpf_task_storage_get(&request_threads, task, NULL, 0);
}

static __always_inline struct request_thread *request_thread_of(struct task_struct *task)
{
    struct request_thread *thread =
        bpf_task_storage_get(&request_threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (thread && !thread->tid) {
        thread->pid = task_pid(task);
        thread->tid = task_tid(task);
    }
    return thread;
}

/* A thread's stamps always rise, so that the pieces of a transfer keep their order. */
static __always_inline void *reserve_for(struct request_thread *thread, u8 type, u32 size_bytes,
                                         enum ring_class class)
{
    struct record *record = ring_reserve(type, size_bytes, class);

    if (record) {
        if (record->mono_ns <= thread->last_ns)
            record->mono_ns = thread->last_ns + 1;
        thread->last_ns = record->mono_ns;
        record->pid = thread->pid;
        record->tid = thread->tid;
    }
    return record;
}

/* Makes the verifier see the bound that clang would otherwise prove, and then drop. */
static __always_inline u64 bounded(u64 value, u64 most)
{
    asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(value) : "r"(most));
    return value;
}

static __always_inline u64 lesser(u64 a, u64 b)
{
    return a < b ? a : b;
}
