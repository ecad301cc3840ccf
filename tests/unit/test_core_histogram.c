#include "tests/unit/support/seeded.h"

#include <stdlib.h>

#include "core/histogram.h"
#include "core/util.h"

static int ascending(const void *a, const void *b)
{
    return compare_u64(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void merged_percentiles_are_near_the_true_ones(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 200; round++) {
        struct histogram halves[2] = {0};
        uint64_t seed = round, values[500], sum = 0;
        size_t count = 1 + seeded_below(&seed, ARRAY_LEN(values));

        for (size_t i = 0; i < count; i++) {
            sum += values[i] = seeded_any_size(&seed) >> (10 + round % 50);
            assert_int_equal(histogram_add(&halves[values[i] % 2], values[i], 1), 0);
        }
        assert_int_equal(histogram_merge(&halves[0], &halves[1]), 0);
        qsort(values, count, sizeof(*values), ascending);
        assert_int_equal(halves[0].count, count);
        assert_int_equal(halves[0].sum, sum);
        assert_int_equal(halves[0].least, values[0]);
        assert_int_equal(histogram_percentile(&halves[0], 100), values[count - 1]);
        for (unsigned percent = 1; percent < 100; percent++) {
            uint64_t exact = values[(count * percent + 99) / 100 - 1];

            assert_in_range(histogram_percentile(&halves[0], percent), exact - exact / 63,
                            exact + exact / 63);
        }
        histogram_reset(&halves[0]);
        histogram_reset(&halves[1]);
    }
}

static void weights_extremes_and_emptiness(void **state)
{
    (void)state;
    struct histogram histogram = {0};

    assert_int_equal(histogram_add(&histogram, 5, 0), 0);
    assert_int_equal(histogram_percentile(&histogram, 50), 0);
    assert_int_equal(histogram_add(&histogram, UINT64_MAX, 1), 0);
    assert_int_equal(histogram_add(&histogram, 0, 99), 0);
    assert_int_equal(histogram_percentile(&histogram, 99), 0);
    assert_int_equal(histogram_percentile(&histogram, 100), UINT64_MAX);
    histogram_reset(&histogram);
    assert_int_equal(histogram.count, 0);
    assert_null(histogram.buckets);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merged_percentiles_are_near_the_true_ones),
        cmocka_unit_test(weights_extremes_and_emptiness),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
