/*
 * Where a probe can read a function's result, with no uretprobe. On x86 the kernel single-steps a
 * return and emulates a jump, which is many times cheaper. So where the result is already in a
 * register at the last jump before a return, the probe goes on that jump.
 */
#pragma once

#include "stacksample/memory/entries.h"

/* Start it as zeroes, for one object. The owner frees `sites` and `functions`. */
struct result_sites {
    struct placed_site *sites;
    size_t count, capacity;
    uint64_t *functions; /* those that are covered */
    size_t function_count, function_capacity;
};

/*
 * Adds the sites of a function and of those that it jumps to, unless they are there. With
 * `needs_returns` they are the returns themselves. Returns 0 or -ENOMEM.
 */
int result_sites_add(struct result_sites *list, struct instruction_decoder *decoder,
                     struct object *object, uint64_t address, bool needs_returns);
