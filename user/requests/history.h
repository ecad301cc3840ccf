/*
 * The recent CPU samples and long waits of all threads, from which a slow request takes its stacks.
 * The oldest give way, so a request that outlasts them has only its later stacks.
 */
#pragma once

#include "requests/account.h"

#define HISTORY_MAX_SAMPLES 262144
#define HISTORY_MAX_WAITS 32768
#define HISTORY_STACK_TO_COME UINT32_MAX

struct request_history;

struct request_history *request_history_new(void);
void request_history_free(struct request_history *history);
/* For when the store of stacks changes. */
void request_history_clear(struct request_history *history);

/* The `stack->ns` that ended at `mono_ns`. Each thread's come in order. Returns 0 or -ENOMEM. */
int request_history_add(struct request_history *history, uint32_t tid, uint64_t mono_ns,
                        const struct request_stack *stack);
/* Gives the thread's latest waits, whose stack was to come, this one. */
void request_history_place_waits(struct request_history *history, uint32_t tid, uint32_t stack);
/* Gives the request the stacks of its spans, and returns them. They last until the next call. */
struct request_stack *request_history_explain(struct request_history *history,
                                              struct request *request,
                                              const struct request_span *spans, size_t span_count);
