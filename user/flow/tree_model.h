/* The threads and their open calls. tree.c hands each record to a file that changes them. */
#pragma once

#include "core/intern.h"
#include "core/table.h"
#include "flow/event.h"
#include "flow/tree_why.h"

struct thread {
    uint32_t pid, tid;
    uint32_t sequence, gaps;
    char comm[THREAD_NAME_BYTES];
    struct call *top;     /* its innermost function, outside any goroutine; a reference */
    struct call *syscall; /* a reference */
    uint64_t goroutine;
    bool is_syncing, has_new_program;
    struct thread *next_syncing;
    struct descriptors descriptors;
    struct thread_waits *waits; /* owned; may be NULL */
};

struct goroutine_key {
    uint64_t pid, goroutine;
};

struct ended_process {
    uint64_t pid, start_ns;
};

#define RECENT_EXITS 64
#define RECENT_THREADS 1024

struct catalog;

struct tree {
    struct call_pool *pool;
    struct event_sink sink;
    const struct function *functions;
    size_t function_count;
    struct catalog *catalog;    /* may be NULL */
    struct explainer explainer; /* zeroes without -k and --why */
    size_t record_bytes;        /* of the record that is being taken */

    struct table *threads;                 /* tid -> struct thread * */
    struct thread *recent[RECENT_THREADS]; /* by tid modulo the count; may be NULL */
    struct thread *syncing;
    struct table *goroutines; /* struct goroutine_key -> its innermost call, a reference */
    struct table *requests;   /* id -> struct call *, a reference */
    struct intern *script_names;
    struct out result;
    struct ended_process recent_exits[RECENT_EXITS];
    size_t exit_count;

    uint64_t event_count;
    uint64_t last_gap_ns;
    bool has_ended;
    bool is_out_of_memory;
};

/* Those that return a pointer give NULL when memory is short, and note that. */
struct thread *tree_find_thread(struct tree *tree, uint32_t tid);
struct thread_waits *tree_waits_of(struct tree *tree, struct thread *thread);
struct call *tree_new_call(struct tree *tree, enum call_kind kind, struct call *caller,
                           const struct thread *thread);
void tree_enter(struct tree *tree, struct call *call, const struct record *at);
/* Fills in the rest of `exit`. Neither this nor tree_abandon() drops a reference. */
void tree_exit(struct tree *tree, struct call *call, const struct record *at, struct event *exit);
void tree_abandon(struct tree *tree, struct call *call, const struct record *at);

void abandon_syscall(struct tree *tree, struct thread *thread, const struct record *at);
/* Drops the thread's reference to its syscall. */
void tree_forget_syscall(struct tree *tree, struct thread *thread);
/* Fills in the rest of an event about `call`, and sends it. */
void tree_emit(struct tree *tree, struct call *call, const struct record *at, struct event *event);
/* The same for an event with no call. `thread` may be NULL. */
void tree_note(struct tree *tree, const struct thread *thread, const struct record *at,
               struct event note);
/* These may be NULL. */
struct call *tree_top_function(const struct tree *tree, const struct thread *thread);
struct call *tree_top_call(const struct tree *tree, const struct thread *thread);
