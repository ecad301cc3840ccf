/* The records of process.bpf.h. */
#pragma once

#include "bpf/core/core.h"

#define PROCESS_COMM_BYTES 16
#define PROCESS_CMDLINE_BYTES 512

struct process_identity {
    __u64 start_ns, exec_count;
    __u64 start_stack; /* also in /proc/PID/stat, so it tells whether that is the same program */
    __u64 cgroup_id;
    __u32 own_pid, uid; /* the PID is the one that the process knows itself by */
    char comm[PROCESS_COMM_BYTES];
};

/* Of the parent in a fork, where `detail` is the child's PID. */
struct process_record {
    struct record header;
    struct process_identity identity;
    __u64 child_start_ns;
};

struct process_exec_record {
    struct process_record process;
    char cmdline[PROCESS_CMDLINE_BYTES]; /* `detail` bytes of it */
};
