/* Resident memory, as ps shows it. The kernel's counts lag by some dozens of pages for each CPU. */
#pragma once

#include "bpf/core/core.bpf.h"
#include "vmlinux/memory.h"

#define RESIDENT_SUM(pages)                                                                        \
    (pages(RESIDENT_FILE_PAGES) + pages(RESIDENT_ANONYMOUS_PAGES) + pages(RESIDENT_SHARED_PAGES))
#define NEWER_PAGES(kind) newer->rss_stat[kind].count
/* The verifier of 6.1 refuses a plain load from an array of a typedef. */
#define OLDER_PAGES(kind) BPF_CORE_READ(older, rss_stat.count[kind].counter)

static __always_inline u64 io_resident_pages(struct task_struct *task)
{
    struct mm_struct___resident *newer = (void *)task->mm;
    struct mm_struct___atomic_resident *older = (void *)newer;
    s64 pages = 0;

    /* A kernel thread may have borrowed its memory. */
    if (!newer || task->flags & PF_KTHREAD)
        return 0;
    if (bpf_core_field_exists(NEWER_PAGES(RESIDENT_SHARED_PAGES)))
        pages = RESIDENT_SUM(NEWER_PAGES);
    else if (bpf_core_field_exists(older->rss_stat.count[RESIDENT_SHARED_PAGES].counter))
        pages = RESIDENT_SUM(OLDER_PAGES);
    return pages > 0 ? pages : 0;
}
