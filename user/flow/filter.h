/* -Z and -P. They choose among syscalls and disk requests; other events pass. */
#pragma once

#include "flow/event.h"

/* Set `sink`, and `text` to OUT_MEMORY; the rest may be zeroes. */
struct call_filter {
    struct event_sink sink;
    bool wants_failures_only;
    const char *const *globs; /* borrowed */
    size_t glob_count;

    uint64_t hidden_count; /* entries and exits */
    struct out text;       /* owned */
};

/* An event_sink's `take`. An entry that is not known to pass is hidden, whatever its exit does. */
void call_filter_take(void *filter, const struct event *event);
