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

struct slice_entry {
    uint32_t slice, process, thread_name, stack;
    uint64_t weight_ns;
};

/* Start it as zeroes with the first two set. It holds no fewer than one entry for each slice. */
struct slices {
    size_t most_entries;
    uint32_t slice_count;

    struct slice_entry *entries;
    size_t count;
    size_t most_per_slice; /* 0 while it is exact */

    size_t capacity, slice_start, slices_used;
    uint64_t draws;
};

/* In order of slice. Returns 0 or -ENOMEM. */
int slices_add(struct slices *slices, const struct slice_entry *entry);
/* After the last entry. */
void slices_finish(struct slices *slices);
void slices_free(struct slices *slices);
