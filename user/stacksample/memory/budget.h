/*
 * Decides which probes may be on, so that they take no more than a share of a CPU. Those on the
 * allocations come off first: while the frees are still seen, the result stays exact for what was
 * watched.
 */
#pragma once

#include <stdint.h>

enum memory_watch {
    WATCH_ALL,
    WATCH_FREES,
    WATCH_NOTHING,
    WATCH_COUNT,
};

struct memory_budget {
    double share; /* 0 for no limit */
    double credit_ns;
    enum memory_watch watch;
    uint64_t watched_ns[WATCH_COUNT], spent_ns;
};

struct memory_budget memory_budget_new(double share);
/* The probes took `spent_ns` in the last `elapsed_ns`. Sets `watch`. */
void memory_budget_charge(struct memory_budget *budget, uint64_t elapsed_ns, uint64_t spent_ns);
