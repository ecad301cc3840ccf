/* What the timeline knows of each thread. Only timeline.c writes it, and blame.c reads it. */
#pragma once

#include "core/array.h"
#include "core/intern.h"
#include "core/table.h"
#include "linetime/causes.h"

/* A state, which lasts until the thread's next segment. */
struct thread_segment {
    uint64_t begin_ns;
    uint64_t waker;        /* the serial of the thread whose delay this wait was, or 0 */
    uint32_t name, object; /* in `strings` */
    uint8_t kind;          /* enum cause_kind */
    uint8_t wait;          /* enum wait_kind */
};

struct thread_history {
    uint64_t serial, creator; /* IDs are reused, and serials are not */
    uint64_t ended_ns;        /* UINT64_MAX while it lives */
    uint64_t gaps;            /* the history's count, as of the last segment */
    uint32_t tid, pid, parent_pid;
    char comm[CAUSE_COMM_BYTES];
    struct thread_segment *segments;
    size_t count, capacity;
};

struct history {
    struct table *threads; /* serial: struct thread_history */
    struct table *leaders; /* PID: the serial of its first thread */
    struct intern *strings;
    uint64_t gaps;
};

static inline struct thread_history *history_thread(const struct history *history, uint64_t serial)
{
    return table_find(history->threads, &serial);
}

static inline struct thread_history *history_leader(const struct history *history, uint32_t pid)
{
    const uint64_t *serial = table_find(history->leaders, &pid);

    return serial ? history_thread(history, *serial) : NULL;
}

/* The last segment that begins by `at_ns`, or else the first. */
static inline size_t history_segment_at(const struct thread_history *thread, uint64_t at_ns)
{
    size_t later = ARRAY_FIRST_ABOVE(thread->segments, thread->count, begin_ns, at_ns);

    return later ? later - 1 : 0;
}
