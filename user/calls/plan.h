/* Which syscalls are traced, and what bpf/calls/calls.bpf.h captures of each. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "bpf/calls/calls.h"

/* Start it as zeroes, which selects everything. */
struct call_selection {
    bool is_narrowed;
    bool has_syscall[CALL_INDEXES];
    bool is_named[CALL_INDEXES]; /* asked for by name, and not by class */
    bool has_block;
};

/*
 * Applies a list such as "file,net,!close". Returns NULL, or where in `list` a name that means
 * nothing starts.
 */
const char *call_selection_apply(struct call_selection *selection, const char *list);
bool call_selection_has_block(const struct call_selection *selection);
bool call_selection_has_syscalls(const struct call_selection *selection);
/* Leaves out the syscalls that take neither a path nor a descriptor, and return none. */
void call_selection_keep_paths(struct call_selection *selection);

enum call_detail {
    CALL_DETAIL_NONE,      /* numbers only */
    CALL_DETAIL_ARGUMENTS, /* and data too, if `data_bytes` is not 0 */
};

void calls_plan(struct calls_config *config, const struct call_selection *selection,
                enum call_detail detail, size_t data_bytes);
/* After calls_plan(): defers the calls that nothing needs to see before their exits. */
void calls_defer(struct calls_config *config, struct call_deferral deferral);
