/*
 * Whose time a thread's time is. A thread works for the connection whose I/O it did last, until it
 * does another's; that is a stretch. Each connection with an open request has an account, which
 * gains its own stretches by their parts, and the rest of its thread's busy time as shared.
 */
#pragma once

#include <sys/queue.h>

#include "bpf/requests/requests.h"
#include "requests/dialogue.h"

struct request_moment {
    uint64_t mono_ns;
    struct request_clocks clocks;
};

/* A time for which a thread worked for a request. */
struct request_span {
    uint64_t from_ns, to_ns;
    uint32_t tid;
};

struct request_worker {
    uint32_t tid;
    uint64_t last_ns; /* of its last I/O */
    /* One of each, since a call to another server is also part of the request that made it. */
    struct request_account *owners[REQUEST_ROLE_COUNT];
    LIST_HEAD(, request_account) accounts[REQUEST_ROLE_COUNT];
};

/* Start it as zeroes, with its role. */
struct request_account {
    enum request_role role;
    struct request_worker *worker; /* may be NULL */
    LIST_ENTRY(request_account) link;
    struct request_moment last; /* `parts_ns` go up to here */
    uint64_t parts_ns[REQUEST_PART_COUNT];

    struct request_span *spans;
    size_t span_count, span_capacity;
    struct request *calls[REQUEST_MAX_CALLS]; /* from request_copy() */
    size_t call_count;
    uint64_t all_calls, all_calls_ns;
};

/* A read or a write. */
struct request_touch {
    struct request_moment now, polled;
    bool is_write;
};

/* `parent` is the served request for which a client's I/O is done, or NULL. */
void account_touch(struct request_account *account, struct request_account *parent,
                   struct request_worker *worker, const struct request_touch *touch);
/* The served request for which the worker is now making a call, or NULL if that is unclear. */
struct request_account *account_find_caller(const struct request_worker *worker,
                                            const struct request_touch *touch);
/* Lets its stacks be found up to a time of which no clocks are known. */
void account_extend(struct request_account *account, uint64_t mono_ns);
void account_add_call(struct request_account *account, const struct request *call);
/* Drops the spans and calls that ended before this time. */
void account_forget(struct request_account *account, uint64_t before_ns);
void account_release(struct request_account *account);

/* When its thread has ended. */
void request_worker_release(struct request_worker *worker);
