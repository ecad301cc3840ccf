/* What the tree makes of the records, and what the formats print. */
#pragma once

#include "calls/constants.h"
#include "flow/call.h"

enum event_type {
    EVENT_ENTER,
    EVENT_EXIT,
    EVENT_IN_CALL,      /* open as the trace began or, with IS_AT_END, as it ended */
    EVENT_FORK,         /* `value` is the child */
    EVENT_EXEC,         /* `text` is the arguments, separated by NULs */
    EVENT_PROCESS_EXIT, /* `value` is the wait status, `duration_ns` the process's age */
    EVENT_SIGNAL,       /* `value` is the signal */
    EVENT_USDT,         /* `name` is "provider:name", `text` its arguments, escaped */
    EVENT_LOST,         /* `value` is the count */
    EVENT_PROBES_OFF,   /* `name` is the function, `value` its cost in percent of a CPU */
    EVENT_PLUGIN,       /* `plugin` writes `data` */

    /* These have no line of their own. */
    EVENT_ABANDON,     /* the call's exit will not be seen */
    EVENT_THREAD_EXIT, /* `duration_ns` is the thread's CPU time */
    EVENT_IO_WAIT,
    /* A process that is older than the trace: `value` is its parent, `text` its arguments, and
     * `duration_ns` its age. */
    EVENT_PROCESS_FOUND,
    EVENT_PROCESS_RUNS_ON, /* at the end: `duration_ns` is its CPU time so far */
};

/* As JSON spells them. */
extern const char *const event_type_names[EVENT_PLUGIN];

enum event_flag {
    HAS_DURATION = 1 << 0,
    HAS_RESULT = 1 << 1,
    WAS_UNWOUND = 1 << 2,
    IS_TAIL_CALL = 1 << 3,
    OUTLIVED_CALLER = 1 << 4,
    BEGAN_EARLIER = 1 << 5, /* its entry was not seen */
    OVERLAPS_SIBLING = 1 << 6,
    IS_CUT = 1 << 7,         /* `text` is not all of it */
    IS_LOWER_BOUND = 1 << 8, /* the call took at least `duration_ns` */
    IS_AT_END = 1 << 9,
    ENTRY_IS_HIDDEN = 1 << 10,
    IS_BYSTANDER = 1 << 11, /* a process that was found, and that nobody asked for by name */
};

/* The flags that JSON has, up to one with no name. */
extern const struct event_remark {
    unsigned flag;
    const char *name;
} event_remarks[];

struct event;
struct json;
struct writer;

/* A kind of event that formats itself. */
struct event_plugin {
    /* Whole lines, for the listing. */
    void (*write_text)(struct writer *writer, const struct event *event);
    /* Whole objects: JSON lines, or elements of the Trace Event array. */
    void (*write_json)(struct writer *writer, struct json *json, const struct event *event);
    void (*write_chrome)(struct writer *writer, struct json *json, const struct event *event);
    /* Once the event has been written or dropped. */
    void (*release)(void *data);
};

/* `call` and `text` last until the sink returns, and `name` for the whole trace. */
struct event {
    enum event_type type;
    unsigned flags;
    uint32_t cpu, pid, tid, depth;
    uint64_t mono_ns, duration_ns;
    int64_t value; /* for an exit, the result */
    struct call *call;
    const char *text; /* for an exit, the result as people read it, unless that is just `value` */
    size_t text_bytes;
    char comm[THREAD_NAME_BYTES]; /* the thread's name, padded with NULs; empty if not known */
    uint64_t probe_ns;            /* the probes' share of a function's duration */
    union {
        const char *name;
        const struct event_plugin *plugin;
    };
    void *data;
};

struct event_sink {
    void *context;
    void (*take)(void *context, const struct event *event);
};

static inline bool event_has_failed(const struct event *exit)
{
    return exit->call->kind != KIND_FUNCTION && is_error_result(exit->value);
}

/* Adds a finished request's time to its caller's, and returns the flags of its exit. */
unsigned call_charge_request(const struct call *request, uint64_t done_ns);

/* Whether nothing more will come of its call. */
static inline bool event_ends_call(const struct event *event)
{
    return event->type == EVENT_EXIT || event->type == EVENT_ABANDON || (event->flags & IS_AT_END);
}
