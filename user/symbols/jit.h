/* The names of one process's generated code, from its /tmp/perf-PID.map, kept fresh. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "symbols/demangle.h"

struct jit_process {
    pid_t pid, own_pid; /* in our namespace, and in its own */
    uid_t uid;
    uint64_t start_stack;  /* see maps_is_same_program() */
    int64_t start_unix_ns; /* an older map file is another process's */
};

enum jit_problem {
    JIT_NO_FRAME_POINTERS,
    JIT_NO_ATTACH,
    JIT_UNSAFE_FILE,
    JIT_PROBLEM_COUNT,
};

struct jit_options {
    bool may_attach;
    void *context;
    void (*problem)(void *context, enum jit_problem problem, const char *text);
};

struct jit;

/* Borrows the options. */
struct jit *jit_new(const struct jit_process *process, const struct jit_options *options);
void jit_free(struct jit *jit);

/* Times are clock_kernel_ns(). The names are as they were at this one; 0 at first. */
uint64_t jit_refreshed_ns(const struct jit *jit);
/* Refreshing costs us and the process something, and should not be done before this time. */
uint64_t jit_next_refresh_ns(const struct jit *jit);
/* Whether the last refresh found a source of names, so that the next one is worth waiting for. */
bool jit_has_source(const struct jit *jit);
/* True if names may have changed. */
bool jit_refresh(struct jit *jit);

bool jit_find(const struct jit *jit, uint64_t address, char name[NAME_MAX_BYTES]);
