/* What processes did with the disks and with memory, as plain data. */
#pragma once

#include "io/devices.h"
#include "profile/sample.h"

/* Recordings store these numbers. */
enum usage_counter {
    USAGE_READ_BYTES,      /* fetched from a disk */
    USAGE_WRITE_BYTES,     /* dirtied in the page cache, or written directly */
    USAGE_CANCELLED_BYTES, /* dirtied, but deleted before they were written */
    USAGE_MAJOR_FAULTS,
    USAGE_IO_WAIT_NS,
    USAGE_EXITS,
    USAGE_COUNTER_COUNT,
};

struct usage_counts {
    uint64_t of[USAGE_COUNTER_COUNT];
};

struct process_usage {
    struct sample_process process;
    uint32_t uid;
    struct usage_counts counts;
    uint64_t resident_before_bytes, resident_after_bytes; /* 0 while it did not exist */
};

/* About a second. It lists every process that lived in it, and lasts as long as its callback. */
struct usage_interval {
    uint64_t from_ns, to_ns; /* monotonic */
    int64_t origin_ns;       /* what to add for Unix time */
    const struct process_usage *processes;
    size_t process_count;
    const struct devices *devices; /* for their `interval`; may be NULL */
};

/* A process that the kernel killed for want of memory, the machine's or its cgroup's. */
struct oom_kill {
    uint64_t mono_ns;
    int64_t unix_ns;
    struct sample_process process;
    uint64_t resident_bytes;
};
