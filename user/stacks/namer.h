/* The pipeline's last stage: names each stack's frames, and calls the caller's callbacks. */
#pragma once

#include "stacks/options.h"
#include "stacks/queue.h"

#define NAMER_MAX_REASONS 32

struct namer_counts {
    uint64_t stacks, truncated, lost_for_memory;
    struct {
        const char *text; /* NULL after the last */
        uint64_t count;
    } reasons[NAMER_MAX_REASONS];
};

struct namer;

/* Borrows the queue and the options. */
struct namer *namer_new(struct queue *queue, const struct stack_pipeline_options *options);
void namer_free(struct namer *namer);
/* Before the first stack with kernel frames. The program is stack_name_address. */
void namer_use_kernel(struct namer *namer, int program_fd, struct stack_state *state);
void namer_use_stacks(struct namer *namer, struct stacks *stacks);

/*
 * Delivers what has been published, but for stacks that wait for a JIT's next list of names.
 * Returns false once the queue is closed and empty.
 */
bool namer_run(struct namer *namer);
/* The same, but it only frees what the messages hand over. */
bool namer_discard(struct namer *namer);

const struct namer_counts *namer_counts(const struct namer *namer);
/* Of the message in hand. */
int64_t namer_origin_ns(const struct namer *namer);
