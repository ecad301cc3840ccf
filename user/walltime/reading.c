#include "walltime/reading.h"

#include <errno.h>

#include "core/digits.h"

static int take_fraction(struct cursor *cursor, unsigned places, uint64_t *ns, bool *is_fine)
{
    int error = 0;

    for (; is_digit(cursor_peek(cursor)); cursor->at++) {
        uint64_t digit = (uint64_t)(*cursor->at - '0');

        if (places)
            *ns += digit * powers_of_ten[--places];
        else if (digit)
            error = -EDOM;
    }
    *is_fine = places < UNIT_US;
    return error;
}

int reading_take(struct cursor *cursor, enum reading_unit unit, struct clock_reading *reading)
{
    const char *at = cursor->at;
    uint64_t whole = 0, fraction_ns = 0;
    bool overflows = false;
    int error = 0;

    for (; at < cursor->end && is_digit(*at); at++) {
        overflows |= whole > INT64_MAX / 10;
        whole = whole * 10 + (uint64_t)(*at - '0');
    }
    if (at == cursor->at)
        return -EINVAL;
    cursor->at = at;
    reading->is_fine = unit == UNIT_NS;
    reading->has_fraction = cursor_left(cursor) >= 2 && at[0] == '.' && is_digit(at[1]);
    if (reading->has_fraction) {
        cursor->at++;
        error = take_fraction(cursor, unit, &fraction_ns, &reading->is_fine);
    }
    if (overflows || __builtin_mul_overflow(whole, powers_of_ten[unit], &reading->ns) ||
        __builtin_add_overflow(reading->ns, fraction_ns, &reading->ns))
        return -ERANGE;
    return error;
}

char *reading_format(char text[READING_TEXT_BYTES], int64_t ns, enum reading_unit unit)
{
    uint64_t size_ns = ns < 0 ? -(uint64_t)ns : (uint64_t)ns;
    uint64_t fraction = size_ns % powers_of_ten[unit];
    char *at = put_u64(put_str(text, ns < 0 ? "-" : ""), size_ns / powers_of_ten[unit]);

    if (fraction) {
        *at++ = '.';
        at = put_digits(at, fraction, unit);
        while (!memcmp(at - 3, "000", 3))
            at -= 3;
    }
    *at = '\0';
    return text;
}

const char *reading_unit_name(enum reading_unit unit)
{
    return unit == UNIT_S ? "s" : unit == UNIT_MS ? "ms" : unit == UNIT_US ? "us" : "ns";
}
