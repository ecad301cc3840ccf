/* Keeps the slowest steps, each as it will be printed. Of equal ones the earlier stays. */
#pragma once

#include "core/out.h"

struct slow_step {
    uint64_t duration_ns, number;
    struct out text;
};

/* Start it as zeroes, with `limit` set. */
struct slowest {
    size_t limit, count;
    struct slow_step *heap; /* the first to be dropped is at the root */
};

static inline bool slowest_wants(const struct slowest *slowest, uint64_t duration_ns)
{
    return slowest->count < slowest->limit ||
           (slowest->count && duration_ns > slowest->heap[0].duration_ns);
}

/* Adds a step that is wanted. Returns an empty buffer for its text, or NULL if memory is short. */
struct out *slowest_add(struct slowest *slowest, uint64_t duration_ns, uint64_t number);
/* Orders `heap`, slowest first. Nothing may be added afterwards. */
void slowest_sort(struct slowest *slowest);
void slowest_release(struct slowest *slowest);
