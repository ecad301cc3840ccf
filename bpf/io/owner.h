/* Whom some I/O is charged to. */
#pragma once

#include "bpf/core/core.h"

/* Device numbers are the kernel's: 12 bits of major above 20 of minor. */
#define DEVICE_MINOR_BITS 20

#define COMM_BYTES 16

/* A thread as it was at `seen_ns`. */
struct io_owner {
    __u64 seen_ns;
    __u64 process_start_ns, thread_start_ns;
    __u64 cgroup_id;
    __u32 pid, tid;
    __u32 uid;
    __u8 is_io_worker, is_kernel_thread;
    __u8 padding[2];
    char process_comm[COMM_BYTES], thread_comm[COMM_BYTES];
};
