#include "tests/unit/support/seeded.h"

#include <stdio.h>
#include <string.h>

#include "core/intern.h"

static void bytes_are_not_c_strings(void **state)
{
    (void)state;
    struct intern *set = intern_new();
    size_t size_bytes = 1;

    assert_string_equal(intern_get(set, 0, &size_bytes), "");
    assert_int_equal(size_bytes, 0);
    assert_int_equal(intern_find(set, "", 0), 0);
    assert_int_equal(intern_string(set, ""), 1);
    assert_int_equal(intern_bytes(set, "a\0b", 3), 2);
    assert_int_equal(intern_bytes(set, "a\0b", 2), 3);
    assert_int_equal(intern_string(set, "a"), 4);
    assert_memory_equal(intern_get(set, 2, &size_bytes), "a\0b", 4);
    assert_int_equal(size_bytes, 3);
    intern_free(set);
}

static void numbers_and_copies_stay_as_the_set_grows(void **state)
{
    (void)state;
    static uint32_t ids[5000];
    static const char *copies[5000];
    struct intern *set = intern_new();
    uint64_t seed = 1;
    uint32_t count = 0;
    size_t total_bytes = 0;

    for (int i = 0; i < 20000; i++) {
        unsigned which = (unsigned)seeded_below(&seed, 5000);
        char text[64];
        size_t length = (size_t)snprintf(text, sizeof(text), "%*u", (int)(which % 40), which);

        assert_int_equal(intern_find(set, text, length), ids[which]);

        uint32_t id = intern_string(set, text);
        if (!ids[which]) {
            ids[which] = ++count;
            copies[which] = intern_get(set, id, NULL);
            total_bytes += length;
        }
        assert_int_equal(id, ids[which]);
        assert_ptr_equal(intern_get(set, id, NULL), copies[which]);
        assert_string_equal(copies[which], text);
        assert_int_equal((uintptr_t)copies[which] % _Alignof(uint64_t), 0);
    }
    assert_int_equal(intern_count(set), count);
    assert_true(intern_memory_bytes(set) > total_bytes);
    intern_free(set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_are_not_c_strings),
        cmocka_unit_test(numbers_and_copies_stay_as_the_set_grows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
