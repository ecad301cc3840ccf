#include "core/array.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int array_reserve(void *array_address, size_t *capacity, size_t needed, size_t element_bytes)
{
    if (needed <= *capacity)
        return 0;

    size_t grown = *capacity + *capacity / 2 + 4;
    if (grown < needed)
        grown = needed;

    char *array;
    memcpy(&array, array_address, sizeof(array));
    array = reallocarray(array, grown, element_bytes);
    if (!array)
        return -ENOMEM;
    memset(array + *capacity * element_bytes, 0, (grown - *capacity) * element_bytes);
    memcpy(array_address, &array, sizeof(array));
    *capacity = grown;
    return 0;
}
