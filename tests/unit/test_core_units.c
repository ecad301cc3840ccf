#include "tests/unit/support/seeded.h"

#include <errno.h>
#include <string.h>

#include "core/units.h"
#include "core/util.h"

static void spellings(void **state)
{
    (void)state;
    static const struct {
        int (*parse)(const char *, uint64_t *);
        const char *text;
        int error;
        uint64_t value;
    } cases[] = {
        {parse_u64, "18446744073709551615", 0, UINT64_MAX},
        {parse_u64, "18446744073709551616", -ERANGE, 0},
        {parse_u64, "-1", -EINVAL, 0},
        {parse_u64, "0x10", -EINVAL, 0},
        {parse_u64, "", -EINVAL, 0},
        {parse_duration, "60", 0, 60 * NS_PER_SEC},
        {parse_duration, ".5", 0, 500 * NS_PER_MS},
        {parse_duration, "0.29", 0, 290 * NS_PER_MS},
        {parse_duration, "250MS", 0, 250 * NS_PER_MS},
        {parse_duration, "1.5m", 0, 90 * NS_PER_SEC},
        {parse_duration, "7d", 0, 604800 * NS_PER_SEC},
        {parse_duration, "0.0000000019999999999999999999", 0, 1},
        {parse_duration, "9223372037", -ERANGE, 0},
        {parse_duration, "1,5", -EINVAL, 0},
        {parse_duration, "1e3", -EINVAL, 0},
        {parse_duration, "-1", -EINVAL, 0},
        {parse_duration, ".s", -EINVAL, 0},
        {parse_size, "4096", 0, 4096},
        {parse_size, "16k", 0, 16 * KIB},
        {parse_size, "1.5GiB", 0, 1536 * MIB},
        {parse_size, "8388608T", -ERANGE, 0},
        {parse_size, "5s", -EINVAL, 0},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        uint64_t value = 0;

        assert_int_equal(cases[i].parse(cases[i].text, &value), cases[i].error);
        if (!cases[i].error)
            assert_int_equal(value, cases[i].value);
    }
}

static void rounding_moves_up_a_unit(void **state)
{
    (void)state;
    static const struct {
        size_t (*format)(char *, uint64_t);
        uint64_t value;
        const char *text;
    } cases[] = {
        {format_duration, 999, "999 ns"},      {format_duration, 999949, "999.9 us"},
        {format_duration, 999950, "1.0 ms"},   {format_duration, 999950000, "1.0 s"},
        {format_size, 1023, "1023 B"},         {format_size, 4096, "4 KiB"},
        {format_size, MIB - 1, "1.0 MiB"},     {format_size, 1536 * KIB, "1.5 MiB"},
        {format_size, UINT64_MAX, "16.0 EiB"}, {format_duration, UINT64_MAX, "18446744073.7 s"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        char text[UNITS_TEXT_BYTES];

        assert_int_equal(cases[i].format(text, cases[i].value), strlen(cases[i].text));
        assert_string_equal(text, cases[i].text);
    }
}

static void what_is_printed_reads_back_within_its_rounding(void **state)
{
    (void)state;
    uint64_t seed = 1;

    for (int i = 0; i < 50000; i++) {
        uint64_t value = seeded_any_size(&seed) >> 15, back = 0;
        char text[UNITS_TEXT_BYTES];

        (i % 2 ? format_size : format_duration)(text, value);
        assert_int_equal((i % 2 ? parse_size : parse_duration)(text, &back), 0);
        assert_in_range(back, value - value / 20, value + value / 20);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings),
        cmocka_unit_test(rounding_moves_up_a_unit),
        cmocka_unit_test(what_is_printed_reads_back_within_its_rounding),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
