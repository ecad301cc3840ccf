#include "tests/unit/support/seeded.h"

#include <math.h>

#include "core/json.h"

static void nests_and_places_commas(void **state)
{
    struct out out = OUT_MEMORY;
    struct json json = {.out = &out};

    (void)state;
    for (int line = 0; line < 2; line++) {
        json_open(&json, NULL);
        json_open_array(&json, "a");
        json_open(&json, NULL);
        json_close(&json);
        json_i64(&json, NULL, INT64_MIN);
        json_string(&json, NULL, NULL);
        json_close_array(&json);
        json_escaped_key(&json, "\"");
        json_bool(&json, NULL, line);
        json_close_line(&json);
    }
    assert_string_equal(out_string(&out), "{\"a\":[{},-9223372036854775808,null],\"\\\"\":false}\n"
                                          "{\"a\":[{},-9223372036854775808,null],\"\\\"\":true}\n");
    out_free(&out);
}

static void writes_numbers_and_times(void **state)
{
    static const double values[] = {0, 0.003, 1.5, 0.9996, -2.25, -0.0001, 1e18, NAN, INFINITY};
    struct out out = OUT_MEMORY;
    struct json json = {.out = &out, .is_in_html = true};

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(values); i++)
        json_double(&json, NULL, values[i], 3);
    json_time(&json, NULL, &(struct datetime){.utc = true}, 1);
    json_string(&json, NULL, "</script>");
    assert_string_equal(out_string(&out), "0,0.003,1.5,1,-2.25,0,1000000000000000000,null,null,"
                                          "\"1970-01-01T00:00:00.000000001+00:00\","
                                          "\"\\u003c/script>\"");
    out_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nests_and_places_commas),
        cmocka_unit_test(writes_numbers_and_times),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
