#include "tests/unit/support/seeded.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "core/datetime.h"

#define BILLION INT64_C(1000000000)

static void use_zone(const char *zone)
{
    setenv("TZ", zone, 1);
    tzset();
}

static void each_spelling(void **state)
{
    (void)state;
    const int64_t unix_ns = INT64_C(1571234641118348999);
    struct datetime local = {0}, utc = {.utc = true};
    char text[DATETIME_TEXT_BYTES];

    use_zone("NST3:30");
    *put_rfc3339(text, &local, unix_ns) = '\0';
    assert_string_equal(text, "2019-10-16T10:34:01.118348999-03:30");
    *put_date_time(text, &utc, unix_ns, 6) = '\0';
    assert_string_equal(text, "2019-10-16 14:04:01.118348");
    *put_time_of_day(text, &utc, unix_ns, 0) = '\0';
    assert_string_equal(text, "14:04:01");
    *put_utc_offset(text, &utc, unix_ns) = '\0';
    assert_string_equal(text, "+00:00");
}

static void the_ends_of_the_range(void **state)
{
    (void)state;
    struct datetime utc = {.utc = true};
    char text[DATETIME_TEXT_BYTES];

    *put_rfc3339(text, &utc, 0) = '\0';
    assert_string_equal(text, "1970-01-01T00:00:00.000000000+00:00");
    *put_rfc3339(text, &utc, -1) = '\0';
    assert_string_equal(text, "1969-12-31T23:59:59.999999999+00:00");
    *put_rfc3339(text, &utc, INT64_MIN) = '\0';
    assert_string_equal(text, "1677-09-21T00:12:43.145224192+00:00");
    *put_rfc3339(text, &utc, INT64_MAX) = '\0';
    assert_string_equal(text, "2262-04-11T23:47:16.854775807+00:00");
}

static void the_cache_agrees_with_strftime_as_the_clocks_go_back(void **state)
{
    (void)state;
    struct datetime cache = {0};
    uint64_t seed = 1;

    use_zone("CET-1CEST,M3.5.0,M10.5.0/3");
    for (int i = 0; i < 20000; i++) {
        /* Half are within two seconds of the change, and half anywhere in the next year. */
        time_t second = 1572138000 - 2 + (time_t)seeded_below(&seed, i % 200 < 100 ? 4 : 1 << 25);
        int64_t rest_ns = (int64_t)seeded_below(&seed, BILLION);
        char text[DATETIME_TEXT_BYTES], date[24], expected[64];
        struct tm tm;

        strftime(date, sizeof(date), "%FT%T", localtime_r(&second, &tm));
        snprintf(expected, sizeof(expected), "%s.%09d+0%d:00", date, (int)rest_ns,
                 tm.tm_isdst ? 2 : 1);
        *put_rfc3339(text, &cache, second * BILLION + rest_ns) = '\0';
        assert_string_equal(text, expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_spelling),
        cmocka_unit_test(the_ends_of_the_range),
        cmocka_unit_test(the_cache_agrees_with_strftime_as_the_clocks_go_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
