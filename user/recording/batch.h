/*
 * What happened between two commits. It holds its own copies of stacks and processes, so that it
 * can be written by another thread than the sampler's.
 */
#pragma once

#include "recording/store.h"

struct batch;

struct batch *batch_new(void);
void batch_free(struct batch *batch);

/* A sample for which there is no room is counted as lost. */
void batch_add_sample(struct batch *batch, const struct stacks *source,
                      const struct sample *sample);
/* Later samples' stacks are numbered by another `source`. */
void batch_change_source(struct batch *batch);
void batch_add_span(struct batch *batch, int64_t from_ns, int64_t to_ns);
void batch_add_loss(struct batch *batch, uint64_t count, int64_t unix_ns);

/* Its samples, and those that it knows were lost. */
uint64_t batch_sample_count(const struct batch *batch);
/* Those of the lost for which it had no room. */
uint64_t batch_dropped_count(const struct batch *batch);
/* Once, between store_begin() and store_commit(). */
void batch_write(struct batch *batch, struct store *store);
