/* What could not be counted, or not be given to its owner. */
#pragma once

#include <stdint.h>

#include "core/out.h"

enum loss {
    LOSS_EXITS,      /* threads whose last I/O is in the "other" row */
    LOSS_LATENCIES,  /* block requests that were counted, but not timed */
    LOSS_OPERATIONS, /* seen, but of unknown size */
    LOSS_FILE_CALLS, /* calls whose file had no room in the table, and are in the "other" row */
    LOSS_SKIPPED,    /* an upper bound, so not part of the sum */
    LOSS_COUNT,
};

struct losses {
    uint64_t of[LOSS_COUNT];
};

extern const char *const loss_names[LOSS_COUNT];

uint64_t losses_sum(const struct losses *losses);
/* Appends a sentence for people, or nothing if nothing was lost. */
void losses_describe(const struct losses *losses, struct out *out);
