/* One call of any kind, from its entry to its exit. Calls are counted references from a pool. */
#pragma once

#include "bpf/flow/flow.h"
#include "calls/decode.h"
#include "flow/explanation.h"

enum call_kind {
    KIND_SYSCALL,
    KIND_FUNCTION,
    KIND_BLOCK,
};

/* Positions can be compared only within one of these. */
enum call_space {
    SPACE_NATIVE,
    SPACE_SCRIPT,
};

/* Lasts for the whole trace, and its address identifies it. Neither string is escaped. */
struct function {
    const char *name, *file;
};

struct held_event;

struct call {
    enum call_kind kind;
    enum call_space space;
    const char *name, *file; /* these last for the whole trace; `file` may be NULL */
    struct call *caller;     /* a reference */
    unsigned references;
    uint32_t depth;
    uint32_t pid, tid;
    uint32_t gaps_before; /* of its thread, when it began */
    bool is_open;
    bool will_repeat;          /* it is about to jump to its own first instruction */
    bool was_shown_incomplete; /* its entry was printed before its path could be read */
    bool is_entry_hidden;      /* by -Z or -P */
    bool has_explanation;
    struct stack_point point;
    uint64_t found_ns;        /* when a scan first saw it, if it began before the trace */
    uint64_t seen_open_ns;    /* when a scan last saw it */
    uint64_t probe_ns;        /* what the probes on it and under it have cost so far */
    uint64_t start_ns;        /* 0 if that was not seen */
    uint64_t inner_ns;        /* spent in the calls that it made */
    uint64_t disk_busy_to_ns; /* the last completion among its block requests */
    struct held_event *held;  /* its entry, while holdback.c has it */

    /* What follows keeps its memory when the call is used again. */
    struct call_text text;
    struct out json; /* output/json.c's fields that entry and exit share */
    struct block_request request;
    struct explanation *explanation; /* may be NULL; valid if `has_explanation` */
};

/* Start it as zeroes. */
struct call_pool {
    struct call *unused;
};

/* Takes a reference to `caller`, which may be NULL. */
struct call *call_new(struct call_pool *pool, enum call_kind kind, struct call *caller);
void call_release(struct call_pool *pool, struct call *call);
void call_pool_clear(struct call_pool *pool);

static inline struct call *call_retain(struct call *call)
{
    if (call)
        call->references++;
    return call;
}

/* The call's explanation, empty the first time. NULL when memory is short. */
struct explanation *call_explain(struct call *call);

const char *call_kind_name(enum call_kind kind);
