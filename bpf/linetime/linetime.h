/* The records of linetime: what its targets write, and when their threads run and sleep. */
#pragma once

#include "bpf/calls/calls.h"

/* A header's `tid` is the kernel's own, which a thread keeps to its very end. */
enum pause_reason {
    PAUSE_PREEMPTED,
    PAUSE_DISK,
    PAUSE_OTHER,
    PAUSE_DEAD,
};

enum call_role {
    ROLE_NONE,
    ROLE_WRITE,
    ROLE_WRITE_VECTOR,
    ROLE_WRITE_MESSAGE,
    /* The bytes never pass through the caller's memory. */
    ROLE_COPY_TO_FIRST_ARG,
    ROLE_COPY_TO_THIRD_ARG,
    /* In the record, the first argument becomes one of the descriptors and the second their count.
     */
    ROLE_POLL,
    ROLE_SELECT,
};

struct linetime_config {
    __u8 roles[CALL_INDEXES];
    __u8 explains;
    __u8 dates_gaps_by_end;
};

/* The output that could not be sent. */
struct write_losses {
    __u64 size_bytes; /* since the trace began */
    __u64 gap_ns;     /* the first or the last loss of the latest gap */
};

#define WRITE_PIECE_BYTES 4096

/* The data follows. */
struct write_record {
    struct record header;
    struct write_losses losses;
    __u64 file_key;
    __u64 size_bytes;
};

/* Sent for a thread that is found, is born or calls exec. */
struct thread_record {
    struct record header;
    __u32 parent_pid;
    __u8 is_leader, is_running, unused[2];
    char comm[16];
};

#define WAKER_EXITS (-2)

struct wake_record {
    struct record header;
    __s32 waker_call; /* an index; -1 outside a call; or WAKER_EXITS */
    __u32 unused;
};

static inline __u64 file_key(__u32 device, __u64 inode)
{
    return inode * 0x9e3779b97f4a7c15ULL + device;
}
