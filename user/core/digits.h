/* Numbers as text, without printf. Each function writes at `at`, adds no NUL and returns the end.
 */
#pragma once

#include <stdint.h>
#include <string.h>

/* The longest 64-bit number, signed or not. */
#define DIGITS_MAX 20

extern const char digit_pairs[201];
extern const uint64_t powers_of_ten[DIGITS_MAX];

static inline unsigned count_digits(uint64_t value)
{
    /* 1233 / 4096 is just under log10(2). */
    unsigned guess = (unsigned)(64 - __builtin_clzll(value | 1)) * 1233 >> 12;

    return guess + ((value | 1) >= powers_of_ten[guess]);
}

/* Exactly `count` digits, with leading zeroes. The value must fit. */
static inline char *put_digits(char *at, uint64_t value, unsigned count)
{
    char *end = at + count, *next = end;

    /* Four at a time, since each division has to wait for the one before. */
    for (; count >= 4; count -= 4, value /= 10000) {
        uint32_t four = (uint32_t)(value % 10000);

        next -= 4;
        memcpy(next, &digit_pairs[(size_t)(four / 100) * 2], 2);
        memcpy(next + 2, &digit_pairs[(size_t)(four % 100) * 2], 2);
    }
    if (count >= 2) {
        memcpy(next - 2, &digit_pairs[(size_t)((uint32_t)value % 100) * 2], 2);
        value = (uint32_t)value / 100;
        count -= 2;
    }
    if (count)
        *at = (char)('0' + value);
    return end;
}

static inline char *put_u64(char *at, uint64_t value)
{
    return put_digits(at, value, count_digits(value));
}

static inline char *put_i64(char *at, int64_t value)
{
    if (value >= 0)
        return put_u64(at, (uint64_t)value);
    *at = '-';
    return put_u64(at + 1, -(uint64_t)value);
}

static inline char *put_u64_padded(char *at, uint64_t value, unsigned width, char pad)
{
    unsigned count = count_digits(value);

    for (; width > count; width--)
        *at++ = pad;
    return put_digits(at, value, count);
}

static inline char *put_hex(char *at, uint64_t value)
{
    for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4)
        *at++ = "0123456789abcdef"[value >> shift & 15];
    return at;
}

static inline char *put_str(char *at, const char *text)
{
    return mempcpy(at, text, strlen(text));
}
