/*
 * What happened between two commits. It holds its own copies of stacks and processes, so that it
 * can be written by another thread than the sampler's.
 */
#pragma once

#include "io/usage.h"
#include "recording/store.h"
#include "requests/request.h"

struct batch;

struct batch *batch_new(void);
void batch_free(struct batch *batch);

/* A sample, counter or request for which there is no room is counted as a lost sample. */
void batch_add_sample(struct batch *batch, const struct stacks *source,
                      const struct sample *sample);
/* Later samples' stacks are numbered by another `source`. */
void batch_change_source(struct batch *batch);
/* The counters and the changes of size, shared out among the interval's seconds. */
void batch_add_usage(struct batch *batch, const struct usage_interval *interval);
/* Lists the sizes that the interval began with. No earlier interval reaches `unix_ns`. */
void batch_add_residents(struct batch *batch, const struct usage_interval *interval,
                         int64_t unix_ns);
/* The Unix time at which an interval's first or last share is stored. */
int64_t batch_usage_time_ns(const struct usage_interval *interval, bool is_last);
void batch_add_kill(struct batch *batch, const struct oom_kill *kill);
void batch_add_request(struct batch *batch, const struct stacks *source,
                       const struct request *request, const struct sample_process *process);
void batch_add_request_sum(struct batch *batch, const struct request_sum *sum, int64_t unix_ns);
void batch_add_span(struct batch *batch, int64_t from_ns, int64_t to_ns);
void batch_add_loss(struct batch *batch, uint64_t count, int64_t unix_ns);

/* Its samples, and those that it knows were lost. */
uint64_t batch_sample_count(const struct batch *batch);
/* Those of the lost for which it had no room. */
uint64_t batch_dropped_count(const struct batch *batch);
/* Once, between store_begin() and store_commit(). */
void batch_write(struct batch *batch, struct store *store);
