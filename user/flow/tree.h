/* Pairs the ordered records into a tree of calls for each thread. */
#pragma once

#include "flow/event.h"

struct catalog;
struct tree;

/* Borrows the pool, and the table that function records index. */
struct tree *tree_new(struct call_pool *pool, const struct function *functions,
                      size_t function_count, struct event_sink sink);
void tree_free(struct tree *tree);
/* Borrows it. */
void tree_use_catalog(struct tree *tree, struct catalog *catalog);
/* For -k and --why. */
void tree_explain_calls(struct tree *tree, struct stack_source stacks, bool wants_times);

/* Takes any bytes. */
void tree_take(struct tree *tree, const struct record *record, size_t size_bytes);
void tree_take_gap(struct tree *tree, unsigned cpu, uint64_t count, uint64_t mono_ns);
/* Reports the calls that are still open. */
void tree_finish(struct tree *tree, uint64_t mono_ns);

/* Entries and exits so far. */
uint64_t tree_event_count(const struct tree *tree);
bool tree_ran_out_of_memory(const struct tree *tree);
