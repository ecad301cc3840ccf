/* What memory.bpf.h shares with user space. */
#pragma once

#include "bpf/stacks/stacks.h"

#define MEMORY_MAX_SITES 4096
#define MEMORY_MAX_BLOCKS 262144
#define MEMORY_CLASSES 1024

enum memory_role {
    MEMORY_FREES,  /* at the entry of a function: `address` */
    MEMORY_UNMAPS, /* `address`, `size` */
    /* These begin a call, which ends at a MEMORY_RESULT. */
    MEMORY_ALLOCATES, /* `size`, times any `count`; any `address` is where it stores the block's */
    MEMORY_MAPS,      /* `size`; any `count` is the protection, and `address` then the flags */
    MEMORY_RESULT,    /* `address` */
};

/* A probe's cookie is its index among these. Registers are words of struct pt_regs. */
struct memory_site {
    __u32 taken_when; /* as in struct probe_site */
    __s32 sp_offset;  /* from `base` to the stack pointer as it was on entry */
    __u8 role, base;
    __u8 address, size, count; /* or NO_REGISTER */
    __u8 is_stepped;
    __u8 shares_trap; /* with another site, which counts it */
};

struct memory_state {
    __u32 is_over; /* the probes are coming off, so what they see is not whole */
    struct memory_site sites[MEMORY_MAX_SITES];
};

/* Of a stack that is taken STACK_FOR_ALLOCATION. */
enum allocation_value {
    ALLOCATION_ADDRESS,
    ALLOCATION_WEIGHT_BYTES,
    ALLOCATION_MAPPED_BYTES, /* 0 unless it is a mapping */
};

struct freed_record {
    struct record header;
    __u64 address;
    __u64 unmapped_bytes; /* 0 unless it is a mapping */
};

struct block_key {
    __u64 address, pid;
};

/* For each CPU. */
struct memory_counts {
    __u64 hits[2][2]; /* by whether the site is one of freeing, and whether it is stepped */
    __u64 stack_ns;
    __u64 calls, allocated_bytes;
    __u64 unfinished_calls; /* they returned by a way that has no probe */
    __u64 lost_frees, lost_to_full_table;
    __u64 window_start_ns, window_stacks;
};
