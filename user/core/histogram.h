/* Percentiles in bounded memory. A reported value is within 1.6% of a true one. */
#pragma once

#include <stdint.h>

/* Start it as zeroes. It owns `buckets`, which cover only the range seen so far. */
struct histogram {
    uint64_t count, sum, least, most;
    uint64_t *buckets;
    uint16_t first_bucket, bucket_count;
};

/* Returns 0 or -ENOMEM. */
int histogram_add(struct histogram *histogram, uint64_t value, uint64_t count);
int histogram_merge(struct histogram *into, const struct histogram *from);
/* The least value that `percent` of the values do not exceed; 0 if there are none. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);
/* Frees the buckets and leaves the histogram empty. */
void histogram_reset(struct histogram *histogram);

/* Recordings store the numbers of buckets. */
#define HISTOGRAM_BUCKET_LIMIT 1920
/* The value in the middle of a bucket. */
uint64_t histogram_bucket_value(unsigned bucket);
