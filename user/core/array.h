/* Growth for plain C arrays. The caller owns the array and frees it with free(). */
#pragma once

#include <stddef.h>

/* Makes room for `needed` elements; new ones are zero. Returns 0 or -ENOMEM. */
#define ARRAY_RESERVE(array, capacity, needed)                                                     \
    array_reserve(&(array), &(capacity), (needed), sizeof(__typeof__(*(array))))

int array_reserve(void *array_address, size_t *capacity, size_t needed, size_t element_bytes);
