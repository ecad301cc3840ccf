/* Where a thread's time goes, and who ends its sleeps. */
#pragma once

#include "bpf/core/core.h"

/* A thread's time off the CPU so far. The rest of any interval was spent on one. */
struct wait_sums {
    __u64 runqueue_ns, disk_ns, asleep_ns;
    __u64 throttled_ns; /* the part of `runqueue_ns` in which its cgroup was out of quota */
};

enum waker_kind {
    WAKER_THREAD,
    WAKER_TIMER,
    WAKER_DISK,
    WAKER_NETWORK,
    WAKER_INTERRUPT,
    WAKER_OUTSIDE, /* a thread outside our PID namespace */
    WAKER_KIND_COUNT,
};

#define WAIT_HOPS 4
#define WAKER_NAME_BYTES 16

struct sleep {
    __u64 began_ns, ended_ns;
    __u64 slept_ns;             /* less than that interval where waits for a disk were joined */
    __u64 waker_stack;          /* as bpf/stacks numbers them, or 0 */
    __u64 waker_key;            /* in `waiting_threads`; 0 where the chain ends */
    __u32 waker_pid, waker_tid; /* these and the stack: for WAKER_THREAD */
    __s32 call_number;          /* of the sleeper's syscall, or -1 */
    __u32 call_argument;        /* its first */
    __u32 call_inode;           /* if that is a descriptor, which may be reused later */
    __u8 waker_kind, call_is_compat;
    __u8 began_earlier;                /* than the trace, so that the times are lower bounds */
    __u8 is_disk;                      /* it counts in `disk_ns` */
    char waker_name[WAKER_NAME_BYTES]; /* of the thread, or of the disk; may lack its NUL */
};

/*
 * The end of a sleep of the header's thread. Each further hop is the sleep that the waker before it
 * was in meanwhile. `detail` is the number of hops.
 */
struct sleep_record {
    struct record header;
    struct sleep hops[WAIT_HOPS];
};

struct waits_config {
    __u64 sleep_ns; /* a shorter sleep is only summed */
    __u64 stack_ns; /* a shorter sleep is sent without its waker's stack */
    __u8 is_on;
    __u8 only_watched; /* sleeps are sent only for the threads that a program has marked */
};

struct waits_state {
    __u64 start_ns;
    __u64 untracked; /* how often a thread found no room, so that its waits count as CPU time */
};
