/* Times as people type them, in the local time zone unless they name another. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "recording/recording.h"

#define WHEN_EXAMPLES "14:05, '2026-12-24 14:05', 2026-12-24T14:05:00Z, -2h or yesterday"

struct when_context {
    int64_t now_ns;
    /* A bare time of day is its latest occurrence in these, or failing that before their end. */
    const struct recording_span *spans;
    size_t span_count;
};

/*
 * Either text may be NULL or empty, which leaves that end open: INT64_MIN or INT64_MAX. A day that
 * ends a range is included. Returns 0, or -EINVAL with `*bad` set to the text that was not a time.
 */
int when_parse_range(const char *from, const char *to, const struct when_context *context,
                     int64_t *from_ns, int64_t *to_ns, const char **bad);
