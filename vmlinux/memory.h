/* The counts of a process's resident pages. */
#pragma once

#include "vmlinux/task.h"

enum resident_kind {
    RESIDENT_FILE_PAGES,
    RESIDENT_ANONYMOUS_PAGES,
    RESIDENT_SWAPPED_PAGES,
    RESIDENT_SHARED_PAGES,
    RESIDENT_KIND_COUNT,
};

struct percpu_counter___resident {
    s64 count;
} KERNEL_TYPE;

struct mm_struct___resident {
    struct percpu_counter___resident rss_stat[RESIDENT_KIND_COUNT];
} KERNEL_TYPE;

/* Before 6.2. */
struct mm_struct___atomic_resident {
    struct {
        struct {
            s64 counter;
        } KERNEL_TYPE count[RESIDENT_KIND_COUNT];
    } KERNEL_TYPE rss_stat;
} KERNEL_TYPE;
