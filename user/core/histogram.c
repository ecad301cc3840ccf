/* Each power of two is cut into 32 equal buckets. */
#include "core/histogram.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"

#define STEP_BITS 5
#define STEPS (1U << STEP_BITS)

static unsigned bucket_of(uint64_t value)
{
    if (value < STEPS)
        return (unsigned)value;

    unsigned shift = (unsigned)(63 - __builtin_clzll(value)) - STEP_BITS;
    return shift * STEPS + (unsigned)(value >> shift);
}

uint64_t histogram_bucket_value(unsigned bucket)
{
    if (bucket < STEPS)
        return bucket;

    unsigned shift = bucket / STEPS - 1;
    return ((uint64_t)(STEPS + bucket % STEPS) << shift) + (UINT64_C(1) << shift) / 2;
}

static int cover(struct histogram *histogram, unsigned bucket)
{
    unsigned first = histogram->buckets ? histogram->first_bucket : bucket;
    unsigned end = first + histogram->bucket_count;

    if (histogram->buckets && bucket >= first && bucket < end)
        return 0;

    unsigned new_first = (unsigned)min_u64(first, bucket);
    unsigned new_count = (unsigned)max_u64(end, bucket + 1) - new_first;
    uint64_t *buckets = calloc(new_count, sizeof(*buckets));
    if (!buckets)
        return -ENOMEM;
    if (histogram->buckets)
        memcpy(buckets + (first - new_first), histogram->buckets, (end - first) * sizeof(*buckets));
    free(histogram->buckets);
    histogram->buckets = buckets;
    histogram->first_bucket = (uint16_t)new_first;
    histogram->bucket_count = (uint16_t)new_count;
    return 0;
}

static void add_totals(struct histogram *into, const struct histogram *from)
{
    into->least = into->count ? min_u64(into->least, from->least) : from->least;
    into->most = max_u64(into->most, from->most);
    into->count += from->count;
    into->sum += from->sum;
}

int histogram_add(struct histogram *histogram, uint64_t value, uint64_t count)
{
    unsigned bucket = bucket_of(value);

    if (!count)
        return 0;
    if (cover(histogram, bucket))
        return -ENOMEM;
    histogram->buckets[bucket - histogram->first_bucket] += count;
    add_totals(histogram, &(struct histogram){
                              .count = count, .sum = value * count, .least = value, .most = value});
    return 0;
}

int histogram_merge(struct histogram *into, const struct histogram *from)
{
    if (!from->count)
        return 0;
    if (cover(into, from->first_bucket) ||
        cover(into, from->first_bucket + from->bucket_count - 1U))
        return -ENOMEM;
    for (unsigned i = 0; i < from->bucket_count; i++)
        into->buckets[from->first_bucket - into->first_bucket + i] += from->buckets[i];
    add_totals(into, from);
    return 0;
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    uint64_t rank = (uint64_t)(((__uint128_t)histogram->count * percent + 99) / 100), seen = 0;

    if (rank >= histogram->count)
        return histogram->most;
    for (unsigned i = 0; i < histogram->bucket_count; i++) {
        seen += histogram->buckets[i];
        if (seen >= rank)
            return min_u64(
                histogram->most,
                max_u64(histogram->least, histogram_bucket_value(histogram->first_bucket + i)));
    }
    return histogram->most;
}

void histogram_reset(struct histogram *histogram)
{
    free(histogram->buckets);
    *histogram = (struct histogram){0};
}
