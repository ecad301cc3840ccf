/* Shared by tree.c and the files that handle one kind of record each. */
#pragma once

#include "core/intern.h"
#include "core/table.h"
#include "flow/tree.h"

struct thread {
    uint32_t pid, tid;
    uint32_t sequence, gaps;
    struct call *top;     /* its innermost function, outside any goroutine; a reference */
    struct call *syscall; /* a reference */
    uint64_t goroutine;
    bool is_syncing, has_new_program;
    struct thread *next_syncing;
    struct descriptors descriptors;
};

struct goroutine_key {
    uint64_t pid, goroutine;
};

struct process_identity {
    uint64_t pid, start_ns;
};

#define RECENT_EXITS 64

struct tree {
    struct call_pool *pool;
    struct event_sink sink;
    const struct function *functions;
    size_t function_count;

    struct table *threads; /* tid -> struct thread * */
    struct thread *latest;
    struct thread *syncing;
    struct table *goroutines; /* struct goroutine_key -> its innermost call, a reference */
    struct table *requests;   /* id -> struct call *, a reference */
    struct intern *script_names;
    struct out result;
    struct process_identity recent_exits[RECENT_EXITS];
    size_t exit_count;

    uint64_t event_count;
    bool is_out_of_memory;
};

/* tree.c. Those that return a pointer give NULL when memory is short, and note that. */
struct thread *tree_find_thread(struct tree *tree, uint32_t tid);
struct call *tree_new_call(struct tree *tree, enum call_kind kind, struct call *caller,
                           const struct thread *thread);
void tree_enter(struct tree *tree, struct call *call, const struct record *at);
/* Fills in the rest of `exit`. Neither this nor tree_abandon() drops a reference. */
void tree_exit(struct tree *tree, struct call *call, const struct record *at, struct event *exit);
void tree_abandon(struct tree *tree, struct call *call, const struct record *at);

/* tree_syscalls.c */
void take_syscall_entry(struct tree *tree, struct thread *thread, const struct call_entry *entry,
                        size_t size_bytes);
void take_syscall_again(struct tree *tree, struct thread *thread, const struct call_entry *entry,
                        size_t size_bytes);
void take_syscall_exit(struct tree *tree, struct thread *thread, const struct call_exit *exit,
                       size_t size_bytes);
void abandon_syscall(struct tree *tree, struct thread *thread, const struct record *at);

/* tree_functions.c */
struct call *innermost_function(const struct tree *tree, const struct thread *thread);
void take_function(struct tree *tree, struct thread *thread, const struct function_record *record);
void take_script(struct tree *tree, struct thread *thread, const struct script_record *record);
/* Closes the functions that a thread at `point` must have left. */
void move_to(struct tree *tree, struct thread *thread, struct stack_point point,
             const struct record *at);
/* As unwound, or else silently. The goroutines are those of the process `at`, or all for PID 0. */
void close_functions(struct tree *tree, struct thread *thread, const struct record *at,
                     bool is_unwound);
void close_goroutines(struct tree *tree, const struct record *at, bool is_unwound);

/* tree_blocks.c */
void take_block_issue(struct tree *tree, const struct block_record *record);
void take_block_done(struct tree *tree, const struct block_record *record);
void abandon_requests(struct tree *tree, const struct record *at);
