/*
 * A finished request and its explanation, as plain data. Texts come from the traced program, so
 * they are untrusted. Stacks are numbers in a `struct stacks` (profile/stacks.h); 0 is none.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/histogram.h"

#define REQUEST_LABEL_BYTES 512 /* with the NUL; a longer label is cut, and ends in "..." */
#define REQUEST_MAX_CALLS 16
#define REQUEST_MAX_STACKS 128
#define REQUEST_MAX_WAKERS 4

enum request_protocol {
    REQUEST_HTTP,
    REQUEST_POSTGRES,
    REQUEST_MYSQL,
    REQUEST_REDIS,
    REQUEST_PROTOCOL_COUNT,
};

enum request_role {
    REQUEST_SERVER,
    REQUEST_CLIENT,
    REQUEST_ROLE_COUNT,
};

/* Where a request's time went. The parts add up to its duration. */
enum request_part {
    REQUEST_CPU,
    REQUEST_RUNQUEUE,
    REQUEST_DISK,
    REQUEST_ASLEEP,
    REQUEST_SHARED,     /* its thread was busy with other connections */
    REQUEST_HANDED_OFF, /* between its last I/O on one thread and its first on the next */
    REQUEST_PART_COUNT,
};

enum request_stack_kind {
    REQUEST_STACK_CPU,
    REQUEST_STACK_WAIT,
    REQUEST_STACK_KIND_COUNT,
};

enum request_waker_kind {
    REQUEST_WAKER_THREAD,
    REQUEST_WAKER_TIMER,
    REQUEST_WAKER_DISK,
    REQUEST_WAKER_NETWORK,
    REQUEST_WAKER_INTERRUPT,
    REQUEST_WAKER_OUTSIDE,
    REQUEST_WAKER_KIND_COUNT,
};

struct request_waker {
    enum request_waker_kind kind;
    uint32_t pid, tid, stack; /* of a thread */
    char comm[16];            /* of a thread or a disk */
    uint64_t slept_ns;        /* the sleep that it ended; 0 in a recording */
};

struct request_stack {
    enum request_stack_kind kind;
    uint32_t stack;
    uint64_t ns;
    /* Of the longest wait at this stack. Each waker was itself woken by the next. */
    struct request_waker wakers[REQUEST_MAX_WAKERS];
    size_t waker_count;
};

/* Its pointers last until the function that was given it returns. */
struct request {
    enum request_protocol protocol;
    enum request_role role;
    const char *label;  /* "GET /checkout" */
    const char *status; /* "200", "OK", "42P01", "WRONGTYPE"; empty if it was not answered */
    const char *peer;   /* "10.0.0.7:51234", "[::1]:80", "unix:/run/x.sock"; may be empty */
    const char *text;   /* the start of the message as it was sent, only if that was asked for */
    size_t text_bytes;
    bool is_error, is_tls;
    bool is_unanswered; /* the connection or the trace ended first */
    bool is_call;       /* made while serving another request, which lists it */
    uint32_t pid, tid;  /* the thread that read, or wrote, its first byte */
    uint64_t mono_ns;   /* when it ended */
    int64_t unix_ns;    /* the same */
    uint64_t duration_ns;

    uint64_t parts_ns[REQUEST_PART_COUNT];
    /* The longest of the requests that it made, in the order of their ends. They have no calls. */
    const struct request *calls;
    size_t call_count;
    uint64_t all_calls, all_calls_ns;   /* those left out too */
    const struct request_stack *stacks; /* heaviest first */
    size_t stack_count;
};

/* All the answered requests with one label, over some time. */
struct request_sum {
    enum request_protocol protocol;
    enum request_role role;
    const char *label;
    uint64_t errors;
    struct histogram durations_ns;
};

/* The names in JSON, by the enums above. Each list ends with NULL. */
extern const char *const request_protocol_names[], *const request_role_names[];
extern const char *const request_part_names[]; /* "cpu_ns" */
extern const char *const request_stack_kind_names[], *const request_waker_kind_names[];
