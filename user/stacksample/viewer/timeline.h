/*
 * One mode's stacks by slice of time, in a bounded number of entries.
 *
 * While everything fits, it is exact. Past that each slice is thinned, as if it had been sampled at
 * a lower rate: its total and its heavy entries stay exact, and a fair draw stands for the rest.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct timeline_entry {
    uint32_t slice, process, thread_name, stack;
    uint64_t weight_ns;
};

/* Start it as zeroes with the first two set. It holds no fewer than one entry for each slice. */
struct timeline {
    size_t most_entries;
    uint32_t slice_count;

    struct timeline_entry *entries;
    size_t count;
    size_t most_per_slice; /* 0 while it is exact */

    size_t capacity, slice_start, slices_used;
    uint64_t draws;
};

/* In order of slice. Returns 0 or -ENOMEM. */
int timeline_add(struct timeline *timeline, const struct timeline_entry *entry);
/* After the last entry. */
void timeline_finish(struct timeline *timeline);
void timeline_free(struct timeline *timeline);
