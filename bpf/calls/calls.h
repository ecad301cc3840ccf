/* Records of syscalls and of the lives of processes, and the plans that say what to capture. */
#pragma once

#include "bpf/core/core.h"

/* A call's index is its number, plus CALL_NUMBERS for a 32-bit caller. */
#define CALL_NUMBERS 512
#define CALL_INDEXES (2 * CALL_NUMBERS)
/* Stands for every number beyond the table. */
#define CALL_UNKNOWN (CALL_NUMBERS - 1)

#define CALL_ARGS 6
/* In place of an argument's position: the call's result. */
#define CALL_RESULT CALL_ARGS

enum capture_op {
    CAPTURE_NOTHING,
    CAPTURE_FILE,          /* what a descriptor names, unless this thread has said so already */
    CAPTURE_FILE_CHANGING, /* the same, for a call that changes the answer */
    CAPTURE_DISK,          /* the disk under a descriptor */
    CAPTURE_STRING,
    CAPTURE_STRINGS,        /* an argv; gives one item for each */
    CAPTURE_FIXED,          /* `size` bytes */
    CAPTURE_SIZED,          /* as many bytes as argument `size` says, up to CAPTURE_STRUCT_BYTES */
    CAPTURE_TEXT,           /* the same, up to a path's length */
    CAPTURE_DATA,           /* the same, up to calls_config.data_bytes */
    CAPTURE_VECTOR,         /* data, from the first buffer of an iovec array */
    CAPTURE_MESSAGE,        /* data, from the first buffer of a msghdr */
    CAPTURE_MESSAGE_NAME,   /* the address in a msghdr */
    CAPTURE_RESULT_ADDRESS, /* a socket address, whose length argument `size` points to */
};

struct capture_step {
    __u8 op, arg, size;
};

#define ENTRY_STEPS 4
#define EXIT_STEPS 2

enum plan_flag {
    PLAN_SELECTED = 1 << 0,
    PLAN_FORKS = 1 << 1, /* returns in a new task too */
    PLAN_SYNCS = 1 << 2,
    PLAN_EXECS = 1 << 3,
    PLAN_DEFERS = 1 << 4,  /* nothing is sent before its exit shows that it is wanted */
    PLAN_STASHES = 1 << 5, /* it changes what its arguments name, so they are read on entry */
};

struct call_plan {
    __u8 flags;
    struct capture_step on_entry[ENTRY_STEPS];
    struct capture_step on_exit[EXIT_STEPS]; /* only after success */
};

/* What becomes of a deferred call. */
struct call_deferral {
    __u64 send_ns; /* it is sent if it took this long, and until then a scan passes over it */
    __u64 sum_ns;  /* otherwise it is summed if it took this long */
    __u8 is_on, wants_sums, wants_failures_only;
};

struct calls_config {
    struct call_plan plans[CALL_INDEXES];
    struct call_deferral deferral;
    __u32 data_bytes;
    __u8 wants_stack_point;
    __u8 follows_goroutines;
};

#define CAPTURE_PATH_BYTES 4096
#define CAPTURE_STRUCT_BYTES 256
#define CAPTURE_MAX_STRINGS 32
#define CAPTURE_MAX_COMPONENTS 128
/* No item's data is longer, so it is also the most that -s can ask for. */
#define CAPTURE_ITEM_BYTES 8192

enum item_flag {
    ITEM_FAULTED = 1 << 0, /* the memory was not there */
    ITEM_CUT = 1 << 1,
    ITEM_DELETED = 1 << 2,
};

/* A record ends with `item_bytes` of these, each padded to 8 bytes. */
struct item {
    __u8 op, arg, flags, unused[3];
    __u16 size_bytes;
};

/* A thread remembers this many descriptors that it has named, by descriptor modulo the count. */
#define NAMED_FILES 256

/* The data of a CAPTURE_FILE item. The path's components follow, last first, each with a NUL; or
 * a Unix socket's address. */
struct file_item {
    __u64 inode;
    __u32 magic;
    __s32 fd;
    __u16 family, protocol; /* these and the rest: for sockets */
    __u16 local_port, remote_port;
    __u8 local_address[16], remote_address[16];
};

/* Where a thread is in its stack. Deeper is lower. */
struct stack_point {
    __u64 goroutine; /* 0 outside Go */
    __u64 position;
};

struct call_entry {
    struct record header;
    __u64 args[CALL_ARGS];
    struct stack_point point;
    __u16 item_bytes;
    __u16 entered_cpu;
    __u32 number;
    __u64 entered_ns; /* of a late or found call; 0 if it began before the trace */
};

struct call_exit {
    struct record header;
    __s64 result;
    __u64 entered_ns; /* 0 if the call began before the trace */
    __u32 item_bytes;
    __u32 number;
};

#define THREAD_NAME_BYTES 16

struct thread_name {
    struct record header;
    __u64 words[THREAD_NAME_BYTES / 8];
};

/* The entries and exits that one CPU did not send. Each program has its own count. */
struct unsent_calls {
    __s64 on_entry, on_exit;
};

/* Calls of about one duration, by core/histogram.c's buckets. */
struct call_sum_key {
    __u16 index, bucket;
};

struct call_sum {
    __u64 count, errors, total_ns, most_ns;
};

/*
 * A scan writes a RECORD_CALL_FOUND for each call, with items for its descriptors only. Its
 * `sequence` is 1 if the call has not been reported before. A RECORD_THREAD_NAME comes first.
 */
enum call_scan {
    SCAN_OLDER_THAN_TRACE,
    SCAN_SLOW,
    SCAN_ALL,
};

/* Items: CAPTURE_STRING, the file as execve was given it; CAPTURE_TEXT, the arguments. */
struct exec_record {
    struct record header;
    __u32 item_bytes;
    __u32 unused;
};

struct thread_exit {
    struct record header;
    __u64 cpu_ns;
    __u64 process_start_ns;
    __u32 is_last; /* two threads that exit together may both say so */
    __u32 unused;
};
