#include "core/datetime.h"

#include <stdlib.h>
#include <time.h>

#include "core/digits.h"

#define BILLION INT64_C(1000000000)
#define DATE_LENGTH 10

static char *put_field(char *at, long value, unsigned count, char separator)
{
    if (separator)
        *at++ = separator;
    return put_digits(at, (uint64_t)value, count);
}

static void fill(struct datetime *cache, int64_t second)
{
    time_t when = second;
    struct tm tm = {0};

    if (cache->utc)
        gmtime_r(&when, &tm);
    else
        localtime_r(&when, &tm);

    char *at = put_field(cache->text, tm.tm_year + 1900, 4, 0);
    at = put_field(at, tm.tm_mon + 1, 2, '-');
    at = put_field(at, tm.tm_mday, 2, '-');
    at = put_field(at, tm.tm_hour, 2, 'T');
    at = put_field(at, tm.tm_min, 2, ':');
    put_field(at, tm.tm_sec, 2, ':');

    long minutes = labs(tm.tm_gmtoff) / 60;
    at = put_field(cache->offset, minutes / 60, 2, tm.tm_gmtoff < 0 ? '-' : '+');
    put_field(at, minutes % 60, 2, ':');
    cache->second = second;
    cache->is_set = true;
}

/* Moves the cache to the second that holds `unix_ns`, and returns the nanoseconds past it. */
static inline uint64_t seek(struct datetime *cache, int64_t unix_ns)
{
    int64_t second = unix_ns / BILLION, rest_ns = unix_ns % BILLION;

    if (rest_ns < 0) {
        second--;
        rest_ns += BILLION;
    }
    if (!cache->is_set || cache->second != second)
        fill(cache, second);
    return (uint64_t)rest_ns;
}

static inline char *put_fraction(char *at, uint64_t rest_ns, unsigned decimals)
{
    if (!decimals)
        return at;
    *at++ = '.';
    put_digits(at, rest_ns, 9);
    return at + decimals;
}

char *put_rfc3339(char *at, struct datetime *cache, int64_t unix_ns)
{
    uint64_t rest_ns = seek(cache, unix_ns);

    at = put_fraction(mempcpy(at, cache->text, sizeof(cache->text)), rest_ns, 9);
    return mempcpy(at, cache->offset, sizeof(cache->offset));
}

char *put_date_time(char *at, struct datetime *cache, int64_t unix_ns, unsigned decimals)
{
    uint64_t rest_ns = seek(cache, unix_ns);

    memcpy(at, cache->text, sizeof(cache->text));
    at[DATE_LENGTH] = ' ';
    return put_fraction(at + sizeof(cache->text), rest_ns, decimals);
}

char *put_time_of_day(char *at, struct datetime *cache, int64_t unix_ns, unsigned decimals)
{
    uint64_t rest_ns = seek(cache, unix_ns);

    at = mempcpy(at, cache->text + DATE_LENGTH + 1, sizeof(cache->text) - DATE_LENGTH - 1);
    return put_fraction(at, rest_ns, decimals);
}

char *put_utc_offset(char *at, struct datetime *cache, int64_t unix_ns)
{
    seek(cache, unix_ns);
    return mempcpy(at, cache->offset, sizeof(cache->offset));
}
