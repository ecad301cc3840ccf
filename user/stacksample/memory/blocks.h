/* The sampled allocations that have not been freed. */
#pragma once

#include "bpf/stacksample/memory.h"
#include "stacks/options.h"

struct held_blocks_options {
    struct stacks *stacks; /* borrowed */
    void *context;
    /* A block that is still held as its process or the capture ends. */
    void (*held)(void *context, const struct sample *sample);
    /* BPF need follow this one no longer. */
    void (*forget)(void *context, const struct block_key *key);
};

struct held_blocks;

struct held_blocks *held_blocks_new(const struct held_blocks_options *options);
void held_blocks_free(struct held_blocks *blocks);

/* Of a stack that was taken STACK_FOR_ALLOCATION. Returns 0 or -ENOMEM. */
int held_blocks_add(struct held_blocks *blocks, const struct named_stack *stack);
/* Any record: frees, execs and exits matter. */
void held_blocks_take(struct held_blocks *blocks, const struct record *record, int64_t unix_ns);
/* Gives all that are left. Returns the bytes given in all. */
uint64_t held_blocks_finish(struct held_blocks *blocks, uint64_t mono_ns, int64_t unix_ns);
