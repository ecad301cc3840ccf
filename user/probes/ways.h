/*
 * A probe on a return costs a single step, and one on a jump does not. Where only jumps lead to the
 * few plain instructions before a return, probes on those jumps can stand for it.
 */
#pragma once

#include "probes/code.h"

#define MAX_WAYS 4

struct way {
    size_t index;        /* of the jump */
    uint32_t taken_when; /* when it leads to the return */
    struct result_source result;
    struct frame_state frame;
};

/*
 * Every way to the return at `index`, or 0 if a probe must be on the return itself. The function
 * must have no jump whose destination is unknown.
 */
size_t ways_find(const struct function_code *code, size_t index, struct way ways[MAX_WAYS]);
