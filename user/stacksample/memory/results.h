/*
 * Where a probe can read a function's result, with no uretprobe. On x86 the kernel single-steps a
 * return and emulates a jump, which is many times cheaper. So where the result is already in a
 * register at the last jump before a return, the probe goes on that jump.
 */
#pragma once

#include "bpf/stacksample/memory.h"
#include "probes/code.h"

struct result_site {
    uint64_t address;
    struct memory_site site;
};

/* Start it as zeroes, for one object. The owner frees `sites` and `functions`. */
struct result_sites {
    struct result_site *sites;
    size_t count, capacity;
    uint64_t *functions; /* those that are covered */
    size_t function_count, function_capacity;
};

/* The word of struct pt_regs with one of the first four arguments, from 1; NO_REGISTER for 0. */
uint8_t argument_word(unsigned argument);

/*
 * Adds the sites of a function and of those that it jumps to, unless they are there. With
 * `needs_returns` they are the returns themselves. Returns 0 or -ENOMEM.
 */
int result_sites_add(struct result_sites *list, struct instruction_decoder *decoder,
                     struct object *object, uint64_t address, bool needs_returns);
