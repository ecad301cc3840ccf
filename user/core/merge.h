/* Turns the rings of all CPUs into one stream in timestamp order. docs/ordering.md has the proof.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/core/core.h"
#include "core/ring.h"

/* Any callback may be NULL. */
struct merge_sink {
    void *context;
    /* The record lasts until the callback returns. */
    void (*record)(void *context, const struct record *record, size_t size_bytes);
    /* `count` events of this CPU are missing at this point of the stream. */
    void (*lost)(void *context, unsigned cpu, uint64_t count, uint64_t mono_ns);
    /* The rings have been read, and the records before `horizon_ns` are about to be delivered. */
    void (*round)(void *context, uint64_t horizon_ns);
};

struct merge_counts {
    uint64_t records;
    uint64_t lost, lost_notes;
    uint64_t late; /* records older than one before them: a check that should stay 0 */
};

/* Covers a clock that steps back slightly at an update, and a stamp that overtakes a store. */
#define MERGE_MARGIN_NS 20000

struct merge;

/* Borrows the rings and the states. CPUs may share a ring. */
struct merge *merge_new(const struct ring *rings, size_t ring_count,
                        const struct ring_state *states, size_t cpu_count,
                        const struct merge_sink *sink);
void merge_free(struct merge *merge);

/*
 * Delivers every record that nothing still to come can precede. `now_ns` must have been read from
 * the records' clock before the call. Returns 0 or -ENOMEM.
 */
int merge_round(struct merge *merge, uint64_t now_ns);
/* Delivers all that is left, once the producers have stopped. */
int merge_finish(struct merge *merge);

/* Everything before this time has been delivered. */
uint64_t merge_horizon_ns(const struct merge *merge);
/* Whether the last round met a record that its producer had not finished. */
bool merge_is_stalled(const struct merge *merge);
struct merge_counts merge_counts(const struct merge *merge);
