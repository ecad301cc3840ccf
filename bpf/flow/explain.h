/* The records and settings of -k and --why. */
#pragma once

#include "bpf/waits/waits.h"

enum explained {
    EXPLAINS_ENTRY, /* the entry that comes next */
    EXPLAINS_EXIT,  /* the same */
};

/* `detail` is an enum explained. None is sent that would say nothing new. */
struct explanation_record {
    struct record header;
    struct wait_sums sums;     /* of the thread, so far */
    struct wait_sums on_entry; /* for a syscall's exit */
    __u64 stack;
    __u64 own_ns; /* what taking the stack cost */
    __u64 is_syscall;
};

#define PATH_FILTER_GLOBS 8

/*
 * The literal pieces of -P's globs, a bit for each byte. A path that lacks a piece of each glob
 * cannot match, and user space judges the others.
 */
struct path_filter {
    __u64 advances[256];
    __u64 starts;
    __u64 needs[PATH_FILTER_GLOBS]; /* the pieces' last bits; 0 ends the list */
};

struct explain_config {
    struct path_filter paths;
    __u64 least_ns; /* a faster call gets no stack */
    __u8 is_on, wants_failures_only;
    __u8 only_syscalls; /* so a sleep outside the selected ones explains nothing */
};

/* The values of a sleeping thread's stack. */
enum {
    ASLEEP_IS_SET,
    ASLEEP_ENTERED_NS,
};
