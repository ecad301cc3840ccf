#include "tests/unit/support/seeded.h"

#include "core/table.h"

#define KEYS 2000

static void agrees_with_an_array(void **state)
{
    (void)state;
    struct table *table = table_new(sizeof(uint32_t), sizeof(uint64_t));
    uint64_t seed = 1, model[KEYS] = {0};
    size_t count = 0;

    for (int i = 0; i < 200000; i++) {
        uint32_t key = (uint32_t)seeded_below(&seed, KEYS);
        const uint64_t *found = table_find(table, &key);

        assert_int_equal(found ? *found : 0, model[key]);
        count -= model[key] != 0;
        /* The table fills and drains in turn. */
        if (seeded_below(&seed, 10) < (i / 20000 % 2 ? 1 : 9)) {
            uint64_t *value = table_insert(table, &key);

            assert_int_equal(*value, model[key]);
            *value = model[key] = seeded_next(&seed) | 1;
            count++;
        } else {
            assert_int_equal(table_remove(table, &key), model[key] != 0);
            model[key] = 0;
        }
        assert_int_equal(table_count(table), count);
    }
    table_free(table);
}

static void a_walk_visits_each_once_while_removing(void **state)
{
    (void)state;
    struct table *table = table_new(sizeof(uint32_t), 0);
    int visits[KEYS] = {0};

    for (uint32_t key = 0; key < KEYS; key++)
        assert_non_null(table_insert(table, &key));
    for (struct table_cursor at = {0}; table_next(table, &at);) {
        uint32_t key = *(const uint32_t *)at.key;

        visits[key]++;
        if (key % 3)
            assert_true(table_remove(table, at.key));
    }
    for (uint32_t key = 0; key < KEYS; key++) {
        assert_int_equal(visits[key], 1);
        assert_int_equal(table_find(table, &key) != NULL, key % 3 == 0);
    }
    table_free(table);
}

static void odd_keys_give_aligned_values_that_clear_forgets(void **state)
{
    (void)state;
    struct table *table = table_new(3, sizeof(uint64_t));

    *(uint64_t *)table_insert(table, "abc") = 7;
    assert_int_equal((uintptr_t)table_insert(table, "abd") % _Alignof(uint64_t), 0);
    assert_int_equal(*(uint64_t *)table_find(table, "abcdef"), 7);
    table_clear(table);
    assert_false(table_next(table, &(struct table_cursor){0}));
    assert_null(table_find(table, "abc"));
    assert_int_equal(*(uint64_t *)table_insert(table, "abc"), 0);
    table_free(table);
}

static void regular_keys_spread_over_the_low_bits(void **state)
{
    (void)state;
    for (unsigned shift = 0; shift <= 48; shift += 12) {
        int loads[256] = {0};

        for (uint64_t i = 0; i < 65536; i++)
            loads[hash_bytes(&(uint64_t){i << shift}, sizeof(uint64_t)) % 256]++;
        for (size_t i = 0; i < 256; i++)
            assert_in_range(loads[i], 64, 1024);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_an_array),
        cmocka_unit_test(a_walk_visits_each_once_while_removing),
        cmocka_unit_test(odd_keys_give_aligned_values_that_clear_forgets),
        cmocka_unit_test(regular_keys_spread_over_the_low_bits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
