/* What store.c, which keeps the file, shares with append.c, which adds to it. */
#pragma once

#include "recording/rows.h"
#include "recording/store.h"

struct store {
    struct store_options options;
    struct database *database;
    int lock_fd;
    bool has_made_file;
    struct out scratch;

    int64_t run;
    int64_t span, span_to_ns; /* the span that is growing, or 0 */

    int64_t cutoff_ns, swept_ns, merged_minute;
    bool needs_sweep, has_warned_of_size;
};
