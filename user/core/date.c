#include "core/date.h"

#include <errno.h>
#include <time.h>

#include "core/digits.h"

#define BILLION INT64_C(1000000000)
#define DAY_S 86400
/* The whole years that 64 bits of nanoseconds hold. */
#define FIRST_YEAR 1678
#define LAST_YEAR 2261

static bool take_field(struct cursor *cursor, int least_digits, int most_digits, int *value)
{
    int count = 0;

    for (*value = 0; count < most_digits && is_digit(cursor_peek(cursor)); count++)
        *value = *value * 10 + *cursor->at++ - '0';
    return count >= least_digits;
}

bool date_take_day(struct cursor *cursor, struct tm *tm)
{
    return take_field(cursor, 4, 4, &tm->tm_year) && cursor_take_any(cursor, "-/") &&
           take_field(cursor, 1, 2, &tm->tm_mon) && cursor_take_any(cursor, "-/") &&
           take_field(cursor, 1, 2, &tm->tm_mday);
}

bool date_take_time(struct cursor *cursor, struct tm *tm, int64_t *fraction_ns)
{
    if (!take_field(cursor, 1, 2, &tm->tm_hour) || !cursor_take(cursor, ":") ||
        !take_field(cursor, 2, 2, &tm->tm_min))
        return false;
    if (!cursor_take(cursor, ":"))
        return true;
    if (!take_field(cursor, 2, 2, &tm->tm_sec))
        return false;
    if (cursor_left(cursor) < 2 || !is_digit(cursor->at[1]) || !cursor_take_any(cursor, ".,"))
        return true;
    for (int64_t place = BILLION / 10; place && is_digit(cursor_peek(cursor)); place /= 10)
        *fraction_ns += place * (*cursor->at++ - '0');
    return true;
}

int date_take_offset(struct cursor *cursor, struct date *date)
{
    struct cursor rest = *cursor;
    int hours = 0, minutes = 0;

    cursor_skip_blanks(&rest);
    if (cursor_take(&rest, "UTC") || cursor_take(&rest, "GMT") || cursor_take_any(&rest, "Zz")) {
        date->has_offset = true;
        *cursor = rest;
    }

    int sign = cursor_peek(&rest) == '-' ? -1 : 1;
    if (!cursor_take_any(&rest, "+-") || !is_digit(cursor_peek(&rest)))
        return 0;
    take_field(&rest, 1, 2, &hours);
    if ((cursor_take(&rest, ":") || is_digit(cursor_peek(&rest))) &&
        !take_field(&rest, 2, 2, &minutes))
        return -EINVAL;
    date->has_offset = true;
    date->offset_s = sign * (hours * 60 + minutes) * 60;
    *cursor = rest;
    return hours < 24 && minutes < 60 ? 0 : -EDOM;
}

int date_take(struct cursor *cursor, struct date *date)
{
    struct cursor rest = *cursor;
    struct tm tm = {0};
    int64_t fraction_ns = 0;

    *date = (struct date){0};
    if (!date_take_day(&rest, &tm) || !cursor_take_any(&rest, "Tt_ \t"))
        return -EINVAL;
    cursor_skip_blanks(&rest);
    if (!date_take_time(&rest, &tm, &fraction_ns))
        return -EINVAL;

    int error = date_take_offset(&rest, date);
    if (error || is_digit(cursor_peek(&rest)))
        return error ? error : -EINVAL;
    if (tm.tm_year < FIRST_YEAR || tm.tm_year > LAST_YEAR)
        return -ERANGE;
    tm.tm_year -= 1900;
    tm.tm_mon--;

    /* timegm() carries a field that is too large into the next, which gives it away. */
    struct tm written = tm;
    int64_t seconds = timegm(&tm);
    if (tm.tm_mon != written.tm_mon || tm.tm_mday != written.tm_mday ||
        tm.tm_hour != written.tm_hour || tm.tm_min != written.tm_min)
        return -EDOM;
    date->civil_ns = seconds * BILLION + fraction_ns;
    *cursor = rest;
    return 0;
}

static long local_offset_s(time_t when)
{
    struct tm tm = {0};

    localtime_r(&when, &tm);
    return tm.tm_gmtoff;
}

int date_moments(const struct date *date, int64_t unix_ns[2])
{
    if (date->has_offset) {
        unix_ns[0] = date->civil_ns - date->offset_s * BILLION;
        return 1;
    }

    /* mktime() would pick one in silence. Try the offsets in force a day before and after. */
    time_t civil_s = date->civil_ns / BILLION - (date->civil_ns % BILLION < 0);
    long offsets_s[] = {local_offset_s(civil_s - DAY_S), local_offset_s(civil_s + DAY_S)};
    int count = 0;

    for (int i = 0; i < (offsets_s[0] == offsets_s[1] ? 1 : 2); i++)
        if (local_offset_s(civil_s - offsets_s[i]) == offsets_s[i])
            unix_ns[count++] = date->civil_ns - offsets_s[i] * BILLION;
    return count;
}

char *date_put(char *at, struct datetime *cache, int64_t unix_ns, bool is_fine)
{
    at = put_date_time(at, cache, unix_ns, is_fine ? 9 : 6);
    *at++ = ' ';
    at = put_utc_offset(at, cache, unix_ns);
    *at = '\0';
    return at;
}
