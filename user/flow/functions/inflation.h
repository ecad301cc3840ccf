/* Notes which of the reported durations are in good part the probes' own, on their way out. */
#pragma once

#include "flow/event.h"

/* Start it as zeroes, but for the first two. */
struct inflation {
    struct event_sink sink;
    uint64_t least_ns;       /* shorter calls are not reported */
    struct table *functions; /* the address of a name -> its inflated calls */
};

void inflation_take(void *inflation, const struct event *event);
/* On stderr, while the functions' names last. */
void inflation_report(const struct inflation *inflation);
void inflation_clear(struct inflation *inflation);
