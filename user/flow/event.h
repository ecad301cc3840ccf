/* What the tree makes of the records, and what the formats print. */
#pragma once

#include "flow/call.h"

enum event_type {
    EVENT_ENTER,
    EVENT_EXIT,
    EVENT_FORK,         /* `value` is the child */
    EVENT_EXEC,         /* `text` is the arguments, separated by NULs */
    EVENT_PROCESS_EXIT, /* `value` is the wait status, `duration_ns` the process's age */
    EVENT_SIGNAL,       /* `value` is the signal */
    EVENT_LOST,         /* `value` is the count */

    /* These have no line of their own. */
    EVENT_ABANDON,     /* the call's exit will not be seen: it was lost, or the trace ended */
    EVENT_THREAD_EXIT, /* `duration_ns` is the thread's CPU time */
    EVENT_IO_WAIT,
};

enum event_flag {
    HAS_DURATION = 1 << 0,
    HAS_RESULT = 1 << 1,
    WAS_UNWOUND = 1 << 2,
    IS_TAIL_CALL = 1 << 3,
    OUTLIVED_CALLER = 1 << 4,
    BEGAN_EARLIER = 1 << 5, /* an exit whose entry has no line */
    OVERLAPS_SIBLING = 1 << 6,
    IS_CUT = 1 << 7, /* `text` is not all of it */
};

/* `call` and `text` last until the sink returns. */
struct event {
    enum event_type type;
    unsigned flags;
    uint32_t cpu, pid, tid, depth;
    uint64_t mono_ns, duration_ns;
    int64_t value; /* for an exit, the result */
    struct call *call;
    const char *text; /* for an exit, the result as people read it, unless that is just `value` */
    size_t text_bytes;
};

struct event_sink {
    void *context;
    void (*take)(void *context, const struct event *event);
};
