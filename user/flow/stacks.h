/*
 * The stack pipeline, for -k and --why. A record names a stack by BPF's ID, which is soon
 * forgotten, so that is exchanged for a reference that lasts until the call is printed.
 */
#pragma once

#include "bpf/flow/explain.h"
#include "flow/explanation.h"
#include "stacks/pipeline.h"

struct flow_bpf;
struct flow_stacks;

/* Hears of the stacks too. Any member may be NULL. */
struct stacks_listener {
    void *context;
    void (*take)(void *context, const struct named_stack *stack);
    /* At first, and whenever a full store gives way to a new one. */
    void (*use_store)(void *context, struct stacks *store);
};

/* Fills in the store and the stack callback of `options`. NULL when memory is short. */
struct flow_stacks *flow_stacks_new(struct stack_pipeline_options options, bool explains_calls,
                                    struct stacks_listener listener);
/* Before tracer_free(). */
void flow_stacks_free(struct flow_stacks *stacks);

struct stack_pipeline *flow_stacks_pipeline(const struct flow_stacks *stacks);
struct stack_source flow_stacks_source(struct flow_stacks *stacks);
/* Returns 0, or explains a failure. */
int flow_stacks_configure(struct flow_stacks *stacks, struct flow_bpf *bpf, uint64_t ring_bytes);
/* The record itself, or a copy with references for IDs, which lasts until the next call. */
const struct record *flow_stacks_resolve(struct flow_stacks *stacks, const struct record *record,
                                         size_t size_bytes);
/* Between polls. Keeps the memory flat. */
void flow_stacks_trim(struct flow_stacks *stacks);
/* At the end: warns of the stacks that are missing. */
void flow_stacks_report(const struct flow_stacks *stacks);
