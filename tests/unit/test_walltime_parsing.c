/* Numbers, dates and lines as walltime reads them. */
#include "tests/unit/support/seeded.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "core/date.h"
#include "walltime/reader.h"
#include "walltime/reading.h"

#define ZURICH "CET-1CEST,M3.5.0,M10.5.0/3"

static struct cursor whole(const char *text)
{
    return (struct cursor){text, text + strlen(text)};
}

static void use_zone(const char *zone)
{
    setenv("TZ", zone, 1);
    tzset();
}

static void readings_at_the_limits(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        enum reading_unit unit;
        int error;
        int64_t ns;
    } cases[] = {
        {"9223372036854775807", UNIT_NS, 0, INT64_MAX},
        {"9223372036854775808", UNIT_NS, -ERANGE, 0},
        {"18446744073709551617", UNIT_NS, -ERANGE, 0},
        {"9223372036.854775807", UNIT_S, 0, INT64_MAX},
        {"9223372036.854775808", UNIT_S, -ERANGE, 0},
        {"0000000000000000000000001.5000000", UNIT_US, 0, 1500},
        {"1.0001", UNIT_US, -EDOM, 0},
        {".5", UNIT_S, -EINVAL, 0},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct cursor text = whole(cases[i].text);
        struct clock_reading reading = {0};

        assert_int_equal(reading_take(&text, cases[i].unit, &reading), cases[i].error);
        if (!cases[i].error)
            assert_int_equal(reading.ns, cases[i].ns);
    }
}

static void readings_survive_printing(void **state)
{
    (void)state;
    uint64_t seed = 1;

    for (int i = 0; i < 20000; i++) {
        int64_t ns = (int64_t)(seeded_any_size(&seed) >> 1);
        enum reading_unit unit = i % 4 * UNIT_US;
        char printed[READING_TEXT_BYTES];
        struct cursor text = whole(reading_format(printed, ns, unit));
        struct clock_reading reading;

        assert_int_equal(reading_take(&text, unit, &reading), 0);
        assert_int_equal(reading.ns, ns);
    }
}

static void spellings_of_one_moment(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        "2019-10-16 16:04:01.5",       "2019-10-16T16:04:01,500+02:00",
        "2019/10/16  14:04:01.5 UTC",  "2019-10-16t14:04:01.5z",
        "2019-10-16 19:34:01.5 +0530", "2019-10-16 9:04:01.5-05",
        "2019-10-16 16:04:01.5 GMT+2",
    };

    use_zone(ZURICH);
    for (size_t i = 0; i < ARRAY_LEN(spellings); i++) {
        struct cursor text = whole(spellings[i]);
        struct date date;
        int64_t moments[2];

        assert_int_equal(date_take(&text, &date), 0);
        assert_int_equal(cursor_left(&text), 0);
        assert_int_equal(date_moments(&date, moments), 1);
        assert_int_equal(moments[0], INT64_C(1571234641500000000));
    }
}

static void dates_that_are_refused(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int error;
    } cases[] = {
        {"16/10/2019 16:04", -EINVAL},  {"2019-10-16", -EINVAL},
        {"2019-10-16 16:4", -EINVAL},   {"2019-10-16 16:04:01.1234567891", -EINVAL},
        {"2019-13-01 00:00", -EDOM},    {"2100-02-29 00:00", -EDOM},
        {"2019-10-16 24:00", -EDOM},    {"2019-10-16 16:04:61", -EDOM},
        {"2019-10-16 16:04+25", -EDOM}, {"2262-01-01 00:00", -ERANGE},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct cursor text = whole(cases[i].text);
        struct date date;

        assert_int_equal(date_take(&text, &date), cases[i].error);
    }
}

/* Every quarter of an hour for a year, in a zone of each hemisphere. One shifts by 30 minutes. */
static void local_times_find_their_moment(void **state)
{
    (void)state;
    static const char *const zones[] = {ZURICH, "LHST-10:30LHDT-11,M10.1.0,M4.1.0"};

    for (int zone = 0; zone < 2; zone++) {
        struct datetime calendar = {0};
        int ambiguous = 0;

        use_zone(zones[zone]);
        for (int64_t quarter = 0; quarter < INT64_C(365) * 96; quarter++) {
            int64_t unix_ns = (1546300800 + quarter * 900) * (int64_t)NS_PER_SEC, moments[2] = {0};
            char printed[DATETIME_TEXT_BYTES];
            struct cursor text = {printed, put_date_time(printed, &calendar, unix_ns, 0)};
            struct date date;

            assert_int_equal(date_take(&text, &date), 0);
            ambiguous += date_moments(&date, moments) == 2;
            assert_true(moments[0] == unix_ns || (moments[1] == unix_ns && moments[0] < unix_ns));
        }
        assert_int_equal(ambiguous, zone ? 4 : 8);
    }
}

/* A pipe may deliver a CRLF, a byte-order mark or a 16-bit unit in halves. */
static void lines_that_come_a_byte_at_a_time(void **state)
{
    (void)state;
    static const char data[] = "\xff\xfe"
                               "a\0\r\0\n\0"
                               "b\0\r\0"
                               "c\0\n\0"
                               "\x3d\xd8\x41";
    struct out copy = OUT_MEMORY;
    struct line_reader reader;
    struct text_line line = {0};
    int ends[2];

    assert_int_equal(pipe2(ends, O_DIRECT), 0);
    assert_true(fcntl(ends[1], F_SETPIPE_SZ, 32 * getpagesize()) > 0);
    for (size_t i = 0; i < sizeof(data) - 1; i++)
        assert_int_equal(write(ends[1], &data[i], 1), 1);
    close(ends[1]);
    assert_int_equal(reader_init(&reader, ends[0]), 0);
    while (reader_next(&reader, &line))
        utf16_widen(&copy, line.text, line.size_bytes, reader.order);
    assert_int_equal(line.number, 4);
    assert_int_equal(copy.size_bytes, sizeof(data) - 1);
    assert_memory_equal(copy.data, data, sizeof(data) - 1);
    reader_release(&reader);
    out_free(&copy);
    close(ends[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readings_at_the_limits),
        cmocka_unit_test(readings_survive_printing),
        cmocka_unit_test(spellings_of_one_moment),
        cmocka_unit_test(dates_that_are_refused),
        cmocka_unit_test(local_times_find_their_moment),
        cmocka_unit_test(lines_that_come_a_byte_at_a_time),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
