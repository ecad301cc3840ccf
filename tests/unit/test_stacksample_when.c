#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "core/datetime.h"
#include "recording/when.h"
#include "support/seeded.h"

static struct recording_span spans[2];
static struct when_context context = {.spans = spans};

static int64_t utc(const char *text)
{
    struct tm fields = {0};

    assert_non_null(strptime(text, "%Y-%m-%d %H:%M", &fields));
    return timegm(&fields) * (int64_t)NS_PER_SEC;
}

static void check_time(int64_t unix_ns, const char *expected)
{
    char text[DATETIME_TEXT_BYTES] = "open";

    if (unix_ns != INT64_MIN && unix_ns != INT64_MAX)
        *put_date_time(text, &(struct datetime){.utc = true}, unix_ns,
                       unix_ns % NS_PER_SEC ? 3 : 0) = '\0';
    assert_string_equal(text, expected);
}

static void check(const char *from, const char *to, const char *from_utc, const char *to_utc)
{
    int64_t from_ns, to_ns;
    const char *bad;

    if (when_parse_range(from, to, &context, &from_ns, &to_ns, &bad))
        fail_msg("'%s' was refused", bad);
    check_time(from_ns, from_utc);
    check_time(to_ns, to_utc);
}

/* An hour ahead of UTC in winter. The recording has a gap over the afternoon of the 24th. */
static int set_up(void **state)
{
    (void)state;
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
    spans[0] = (struct recording_span){.from_ns = utc("2026-12-22 09:00"),
                                       .to_ns = utc("2026-12-24 11:00")};
    spans[1] = (struct recording_span){.from_ns = utc("2026-12-24 17:00"),
                                       .to_ns = utc("2026-12-25 07:00")};
    context.span_count = 2;
    context.now_ns = utc("2026-12-27 10:00");
    return 0;
}

static void one_time_has_many_spellings(void **state)
{
    static const char *const spellings[] = {
        "2026-12-24 14:05",
        " 2026-12-24  14:05:00 ",
        "2026-12-24T14:05",
        "2026/12/24 2:05 pm",
        "2026-12-24T13:05:00Z",
        "2026-12-24t13:05:00.000z",
        "2026-12-24 13:05 UTC",
        "2026-12-24T15:05:00+02:00",
        "2026-12-24T07:35-0530",
        "2026-12-24 14:05:00 +01",
        "1798117500",
        "@1798117500.0",
        "-2d20h55m",
        "now-4135m",
        "4135 minutes ago",
        "-248100S",
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(spellings); i++) {
        check(spellings[i], NULL, "2026-12-24 13:05:00", "open");
        check("", spellings[i], "open", "2026-12-24 13:05:00");
    }
    check("-1.5h", "now", "2026-12-27 08:30:00", "2026-12-27 10:00:00");
    check("-250ms", NULL, "2026-12-27 09:59:59.750", "open");
}

static void a_day_that_ends_a_range_is_included(void **state)
{
    (void)state;
    check("yesterday", "Yesterday", "2026-12-25 23:00:00", "2026-12-26 23:00:00");
    check("yesterday 9am", "today 00:30", "2026-12-26 08:00:00", "2026-12-26 23:30:00");
    check("2026-10-25", "2026-10-25", "2026-10-24 22:00:00", "2026-10-25 23:00:00");
}

static void a_bare_time_is_its_latest_recorded_occurrence(void **state)
{
    (void)state;
    check("03:10", "03:25:30.5", "2026-12-25 02:10:00", "2026-12-25 02:25:30.500");
    check("14:05", NULL, "2026-12-23 13:05:00", "open");
    check(NULL, "14:05", "open", "2026-12-23 13:05:00");
    check("23:50", "00:10", "2026-12-24 22:50:00", "2026-12-24 23:10:00");
    check("07:30", "09:00", "2026-12-25 06:30:00", "2026-12-25 08:00:00");
    check("17:30", "18:30", "2026-12-24 16:30:00", "2026-12-24 17:30:00");
    check("11:00", "2026-12-23 12:00", "2026-12-23 10:00:00", "2026-12-23 11:00:00");
    check("2026-12-22 12:00", "13:00", "2026-12-22 11:00:00", "2026-12-22 12:00:00");
    check("06:00Z", NULL, "2026-12-25 06:00:00", "open");
}

static void a_bare_time_may_lie_just_outside_a_short_recording(void **state)
{
    (void)state;
    spans[0] =
        (struct recording_span){.from_ns = utc("2026-12-24 13:05") + 20 * (int64_t)NS_PER_SEC,
                                .to_ns = utc("2026-12-24 13:07")};
    context.span_count = 1;
    check("14:05", NULL, "2026-12-24 13:05:00", "open");
    check("14:00", "14:30", "2026-12-24 13:00:00", "2026-12-24 13:30:00");
    check(NULL, "14:30", "open", "2026-12-24 13:30:00");
}

static void the_hour_that_comes_twice_is_covered(void **state)
{
    (void)state;
    check("2026-10-25 02:10", "2026-10-25 02:20", "2026-10-25 00:10:00", "2026-10-25 01:20:00");
    spans[0] = (struct recording_span){.from_ns = utc("2026-10-24 12:00"),
                                       .to_ns = utc("2026-10-25 12:00")};
    context.span_count = 1;
    check("02:10", "02:20", "2026-10-25 01:10:00", "2026-10-25 01:20:00");
}

static void what_is_not_certainly_a_time_is_refused(void **state)
{
    static const char *const texts[] = {
        "14",
        "1405",
        "25:00",
        "14:60",
        "24:01",
        "13pm",
        "2026-02-30",
        "2026-13-01",
        "01/02/2026",
        "2h",
        "-2",
        "-",
        "- ",
        "-2 months",
        "-2x",
        "tomorrow",
        "nowish",
        "9999-01-01",
        "14:05 CET",
        "-99999999999999999999d",
        "99999999999999999999",
        "2026-12-24 14:05+",
        " ",
        "ago",
    };
    int64_t from_ns, to_ns;
    const char *bad;

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        if (when_parse_range("now", texts[i], &context, &from_ns, &to_ns, &bad) != -EINVAL)
            fail_msg("'%s' was taken", texts[i]);
        assert_ptr_equal(bad, texts[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(one_time_has_many_spellings, set_up),
        cmocka_unit_test_setup(a_day_that_ends_a_range_is_included, set_up),
        cmocka_unit_test_setup(a_bare_time_is_its_latest_recorded_occurrence, set_up),
        cmocka_unit_test_setup(a_bare_time_may_lie_just_outside_a_short_recording, set_up),
        cmocka_unit_test_setup(the_hour_that_comes_twice_is_covered, set_up),
        cmocka_unit_test_setup(what_is_not_certainly_a_time_is_refused, set_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
