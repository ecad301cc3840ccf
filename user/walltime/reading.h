/* A clock's value as decimal text, to and from nanoseconds. No floating point is involved. */
#pragma once

#include <stdint.h>

#include "core/cursor.h"

/* A unit is the number of decimal digits between it and a nanosecond. */
enum reading_unit {
    UNIT_NS = 0,
    UNIT_US = 3,
    UNIT_MS = 6,
    UNIT_S = 9,
};

struct clock_reading {
    int64_t ns;
    bool has_fraction;
    bool is_fine; /* it was written with digits below a microsecond */
};

#define READING_TEXT_BYTES 32

/*
 * Takes DIGITS[.DIGITS]. Returns 0; -EINVAL if there are none; or, having passed the number,
 * -ERANGE if it exceeds 63 bits of nanoseconds and -EDOM if it has a part of a nanosecond.
 */
int reading_take(struct cursor *cursor, enum reading_unit unit, struct clock_reading *reading);
/* Writes `ns` in the unit, with a fraction only where one is needed, and a NUL. */
char *reading_format(char text[READING_TEXT_BYTES], int64_t ns, enum reading_unit unit);
const char *reading_unit_name(enum reading_unit unit);
