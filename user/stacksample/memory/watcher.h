/* Keeps the probes of --mode memory in the targets as they come and go, on a thread of its own. */
#pragma once

#include "bpf/stacksample/memory.h"
#include "stacks/options.h"

struct memory_watcher;

/* `max_overhead` is a share of one CPU, or 0. NULL when memory is short. */
struct memory_watcher *memory_watcher_new(const struct target_options *targets,
                                          double max_overhead);
/* After tracer_free(), and before the programs are unloaded. */
void memory_watcher_free(struct memory_watcher *watcher);

const struct stack_addon *memory_watcher_addon(const struct memory_watcher *watcher);
/* Before the load: the program's global. */
void memory_watcher_use_state(struct memory_watcher *watcher, struct memory_state *state);
/* Once the tracer has detached. */
void memory_watcher_stop(struct memory_watcher *watcher);
/* After that: says on stderr how much was watched, and at what cost. */
void memory_watcher_report(const struct memory_watcher *watcher, uint64_t held_bytes);
