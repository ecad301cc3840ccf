/* Growth and search for plain C arrays. The caller owns the array and frees it with free(). */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Makes room for `needed` elements; new ones are zero. Returns 0 or -ENOMEM. */
#define ARRAY_RESERVE(array, capacity, needed)                                                     \
    array_reserve(&(array), &(capacity), (needed), sizeof(__typeof__(*(array))))

int array_reserve(void *array_address, size_t *capacity, size_t needed, size_t element_bytes);

/* In an array sorted by the uint64_t `field`, the index of the first element above `value`. */
#define ARRAY_FIRST_ABOVE(array, count, field, value)                                              \
    array_first_above(array, count, sizeof(*(array)),                                              \
                      _Generic((array)->field, uint64_t                                            \
                               : offsetof(__typeof__(*(array)), field)),                           \
                      value)

static inline size_t array_first_above(const void *array, size_t count, size_t element_bytes,
                                       size_t field_offset, uint64_t value)
{
    size_t low = 0, high = count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uint64_t key;

        /* The elements may be packed. */
        memcpy(&key, (const char *)array + middle * element_bytes + field_offset, sizeof(key));
        if (key <= value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
