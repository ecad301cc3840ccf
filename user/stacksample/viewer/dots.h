/*
 * A bounded choice among slow requests. The scatter is cut in cells, by time, by the logarithm of
 * the duration and by failure, and the crowded cells give way first: a lone request always shows.
 */
#pragma once

#include "recording/recording.h"

struct dot {
    uint64_t id, duration_ns;
    int64_t unix_ns;
    const struct recording_process *process;
    uint32_t label, status; /* names in the recording's stacks */
    bool is_error, is_client;
    uint32_t cell, rank; /* in its cell, from the slowest */
};

/* Start it as zeroes with the first three set. The caller frees `list`. */
struct dots {
    size_t most;
    int64_t from_ns, to_ns; /* the scatter's range; if they are equal, the slowest are kept */

    struct dot *list;
    size_t count, capacity;
    uint64_t seen;
};

/* Returns 0 or -ENOMEM. */
int dots_add(struct dots *dots, const struct dot *dot);
/* Leaves at most `most`, the slowest first. */
void dots_finish(struct dots *dots);
