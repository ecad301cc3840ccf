/* cmocka with the headers that it needs, and random numbers that are the same in every run. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* SplitMix64. Any seed will do. */
static inline uint64_t seeded_next(uint64_t *seed)
{
    uint64_t value = *seed += UINT64_C(0x9e3779b97f4a7c15);

    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static inline uint64_t seeded_below(uint64_t *seed, uint64_t limit)
{
    return seeded_next(seed) % limit;
}

/* Small numbers are as likely as large ones. */
static inline uint64_t seeded_any_size(uint64_t *seed)
{
    uint64_t value = seeded_next(seed);

    return value >> seeded_below(seed, 64);
}
