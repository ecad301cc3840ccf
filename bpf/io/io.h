/* Each thread's I/O counters, as iotop-bpf and the recorder get them from the kernel. */
#pragma once

#include "bpf/io/owner.h"

enum io_type {
    IO_FILE,
    IO_SOCKET,
    IO_PIPE,
    IO_TTY,
    IO_OTHER,
    IO_TYPE_COUNT,
};

/* An offset among the counters of one type: the bytes, with the calls next to them. */
enum io_direction {
    IO_READ = 0,
    IO_WRITE = 2,
};

#define COUNT_BYTES(type, direction) ((type)*4 + (direction))
#define COUNT_CALLS(type, direction) (COUNT_BYTES(type, direction) + 1)

enum io_counter {
    COUNT_DISK_READ_BYTES = IO_TYPE_COUNT * 4,
    COUNT_DISK_WRITE_BYTES,
    COUNT_CANCELLED_BYTES,
    COUNT_MAJOR_FAULTS,
    COUNT_DISK_READS,
    COUNT_DISK_WRITES,
    COUNT_SYNCS,
    COUNT_TIMED_SYNCS, /* syscalls, and not AIO or io_uring requests */
    COUNT_SYNC_NS,
    COUNT_IO_WAIT_NS,
    COUNTER_COUNT,
};

struct io_counts {
    __u64 of[COUNTER_COUNT];
};

/* The lines of /proc/PID/io, in its order. */
enum proc_io_field {
    PROC_READ_BYTES,
    PROC_WRITE_BYTES,
    PROC_READS,
    PROC_WRITES,
    PROC_DISK_READ_BYTES,
    PROC_DISK_WRITE_BYTES,
    PROC_CANCELLED_BYTES,
    PROC_IO_FIELD_COUNT,
};

struct proc_io {
    __u64 of[PROC_IO_FIELD_COUNT];
};

/* Names one set of counters. A TID would not do: an exec from a second thread changes it. */
struct thread_serial {
    __u64 start_ns, address; /* of its task, when the counters were made */
};

enum reading_flag {
    READING_IS_LAST = 1 << 0,
    READING_ENDS_PROCESS = 1 << 1,
    READING_FOLLOWS_ANOTHER = 1 << 2,
    READING_HAS_LEFT = 1 << 3, /* the targets; if it is also dying, one more may follow */
};

/* A thread's counters. They only grow. */
struct io_reading {
    struct io_owner owner;
    struct thread_serial serial;
    __u64 flags;
    __u64 resident_pages; /* of its process, if `follows_memory`; 0 in its last reading */
    struct io_counts counts;
};

/* What the iterator writes. The last two are filled in only while `wants_history` is set. */
struct io_snapshot {
    struct io_reading reading;
    struct proc_io thread_history;
    struct proc_io dead_history; /* the process's exited threads and reaped children */
};

struct io_last_reading {
    struct record header;
    struct io_reading reading;
};

struct oom_kill_record {
    struct record header;
    struct io_owner victim;
    __u64 resident_pages;
};

struct io_config {
    __u64 started_ns;
    __u8 targets_come_and_go; /* a living task can become a target, or cease to be one */
    __u8 follows_memory, has_history;
};

struct io_state {
    __u8 wants_history;
    __u8 skips_idle;     /* threads that have not run, waited or shrunk since their last reading */
    __u16 has_ended;     /* the rings are closed, so what exits now is not lost but too late */
    __u32 exits_pending; /* threads that began to exit and have not sent their last reading */
    __u64 uncounted;     /* operations that were seen, but whose size is unknown */
    __u64 unnamed_exits;
    struct io_counts unnamed; /* of exits that did not fit the ring */
};
