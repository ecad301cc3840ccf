/* The numbers that docs/recording-format.md fixes. */
#pragma once

#include <stdint.h>

#include "core/util.h"

#define SCHEMA_MAGIC "SQLite format 3"
#define SCHEMA_APPLICATION_ID 0x544b5353 /* "TKSS" */
#define SCHEMA_VERSION 1

extern const char schema_sql[];

/* Each level above LEVEL_MINUTE holds sums of the one below it, over a longer period. */
enum chunk_level {
    LEVEL_OUTBOX = -1, /* samples that are kept only until they have been pushed */
    LEVEL_SAMPLES,
    LEVEL_MINUTE,
    LEVEL_TOP = 4,
};

/* SQL spells these as numbers, because the partial index on them needs literals. */
enum chunk_state {
    CHUNK_PENDING = 0,
    CHUNK_SUMMED = 1, /* counted again in a chunk of the next level */
    CHUNK_LOOSE = 2,  /* that chunk has expired, and no other will be made */
};

#define MINUTE_NS (60 * (int64_t)NS_PER_SEC)
/* Times are from 1970 to here, which leaves room for arithmetic in 63 bits. */
#define LAST_TIME_NS INT64_C(8000000000000000000)

/* No chunk crosses a multiple of its level's period. */
static inline int64_t level_period_ns(int level)
{
    static const int64_t minutes[] = {1, 1, 10, 60, 360};

    return minutes[level < 0 ? 0 : level] * MINUTE_NS;
}

static inline int64_t round_down(int64_t unix_ns, int64_t period_ns)
{
    return unix_ns - unix_ns % period_ns;
}

static inline int64_t round_up(int64_t unix_ns, int64_t period_ns)
{
    return round_down(unix_ns + period_ns - 1, period_ns);
}

static inline int64_t earlier(int64_t a_ns, int64_t b_ns)
{
    return a_ns < b_ns ? a_ns : b_ns;
}

static inline int64_t later(int64_t a_ns, int64_t b_ns)
{
    return a_ns > b_ns ? a_ns : b_ns;
}

static inline int64_t clamp_time(int64_t unix_ns)
{
    return later(0, earlier(unix_ns, LAST_TIME_NS));
}
