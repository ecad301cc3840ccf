/*
 * Takes samples from the sampler's thread and commits them to a store from a thread of its own, so
 * that a slow disk, which is often what is being recorded, does not hold up the sampling.
 */
#pragma once

#include "recording/batch.h"

/* A monotonic time, and what to add to it for Unix time. */
struct recorder_time {
    uint64_t mono_ns;
    int64_t origin_ns;
};

struct recorder;

/* The store is borrowed. Explains on stderr if it returns NULL. */
struct recorder *recorder_new(struct store *store);
void recorder_free(struct recorder *recorder);

/* The recorded time begins here, or with the earliest sample before the first commit. */
void recorder_start(struct recorder *recorder, struct recorder_time now);
/* Says where the stacks of the samples that follow are. */
void recorder_use_stacks(struct recorder *recorder, const struct stacks *stacks);

/* For struct sampler_options, with the recorder as their context. */
void recorder_take_sample(void *context, const struct sample *sample);
void recorder_take_loss(void *context, uint64_t count, int64_t unix_ns);
void recorder_take_warning(void *context, const char *text);
void recorder_take_request(void *context, const struct request *request,
                           const struct sample_process *process);
void recorder_take_request_sum(void *context, const struct request_sum *sum, int64_t unix_ns);
/* These two may be called from another thread, until recorder_finish(). */
void recorder_take_usage(void *context, const struct usage_interval *interval);
void recorder_take_kill(void *context, const struct oom_kill *kill);

/* Says that sampling has reached this time. Call it several times a second. */
void recorder_advance(struct recorder *recorder, struct recorder_time reached);
/* Commits the rest and gives the store back. Returns 0, or -EIO if the end was not written. */
int recorder_finish(struct recorder *recorder, struct recorder_time reached);
