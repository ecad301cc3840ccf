/*
 * What a recording says of disks and memory, by the second. A query's mode is ignored, and the
 * rules of recording.h apply.
 */
#pragma once

#include "io/usage.h"
#include "recording/recording.h"

/* How much of the query's range has such data. Filters play no part. */
uint64_t recording_usage_covered_ns(const struct recording *recording,
                                    const struct recording_query *query);

struct recording_usage_bucket {
    struct usage_counts counts;
    uint64_t resident_bytes; /* at the end of what is covered */
    bool has_resident;
    uint64_t covered_ns; /* 0 means that nothing was recorded */
};

/*
 * `count` buckets of `step_ns` from the query's `from_ns`, summed over the processes that match.
 * A step should be whole seconds. A merged minute is spread evenly over shorter buckets.
 */
int recording_usage_series(struct recording *recording, const struct recording_query *query,
                           uint64_t step_ns, struct recording_usage_bucket *buckets, size_t count);

struct recording_usage_row {
    const struct recording_process *process; /* the same as its samples have */
    struct usage_counts counts;
    uint64_t first_resident_bytes, last_resident_bytes; /* 0 while it did not exist */
};

struct recording_usage {
    int64_t from_ns, to_ns; /* the query's range in the recording, with merged minutes whole */
    bool has_resident;
    struct recording_usage_row *rows; /* in no set order; the caller frees the array */
    size_t count;
};

/* The processes that match and did something in the range, or held memory at one of its ends. */
int recording_usage(struct recording *recording, const struct recording_query *query,
                    struct recording_usage *usage);

/* Sets each device's `interval` to the range's, adds that to its `total`, and appends new ones. */
int recording_devices(struct recording *recording, const struct recording_query *query,
                      struct devices *devices);
