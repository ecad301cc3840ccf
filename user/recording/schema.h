/* The numbers that docs/recording-format.md fixes. */
#pragma once

#include <stdint.h>

#include "profile/sample.h"

#define SCHEMA_MAGIC "SQLite format 3"
#define SCHEMA_APPLICATION_ID 0x544b5353 /* "TKSS" */
#define SCHEMA_VERSION 2

/* Version 1, and the step from there to version 2. A new file is made by both. */
extern const char schema_first_sql[], schema_second_sql[];

/*
 * A chunk's layer is an enum sample_mode, or one of these. These hold counters and no stacks, and
 * are summed, merged and dropped as samples are. What an entry's two ids stand for follows each.
 */
enum counter_layer {
    LAYER_USAGE = 16, /* a process's thread; an enum usage_counter or resident_change */
    LAYER_DEVICES,    /* a name; an enum device_counter */
    LAYER_REQUESTS,   /* a name; an enum request_counter */
    LAYER_LIMIT,
};

enum resident_change {
    RESIDENT_GROWN_KIB = 14,
    RESIDENT_SHRUNK_KIB,
    USAGE_KEY_LIMIT,
};

enum request_counter {
    REQUESTS_FAILED,
    REQUESTS_TOTAL_NS,
    REQUESTS_FIRST_BUCKET, /* then a count for each bucket of core/histogram.h */
};

enum name_kind {
    NAME_DEVICE,
    NAME_VIRTUAL_DEVICE,
    NAME_FIRST_LABEL, /* then twice the enum request_protocol, plus the enum request_role */
};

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

/* An entry of any other layer lasts as long as its weight. */
static inline bool layer_has_instants(unsigned layer)
{
    return layer != MODE_OFFCPU && layer != MODE_STALL && layer != MODE_WALL;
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
