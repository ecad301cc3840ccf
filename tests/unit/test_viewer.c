#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "export/calltree.h"
#include "stacksample/viewer/dots.h"
#include "stacksample/viewer/page_data.h"
#include "stacksample/viewer/question.h"
#include "stacksample/viewer/slices.h"

static uint32_t next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33);
}

/* A frame for each letter; a capital is the same function in another object. */
static uint32_t stack_of(struct stacks *stacks, const char *letters)
{
    uint32_t frames[16];
    size_t depth = 0;

    for (; letters[depth]; depth++) {
        char name[2] = {(char)(letters[depth] | 0x20)};

        frames[depth] =
            stacks_add_frame(stacks, name, letters[depth] & 0x20 ? "one" : "two", FRAME_USER);
    }
    return stacks_add_stack(stacks, frames, depth);
}

static void the_tree_is_in_preorder_by_name(void **state)
{
    struct stacks *stacks = stacks_new();
    uint32_t thread = stacks_add_name(stacks, "a");
    const struct calltree_path paths[] = {
        {thread, stack_of(stacks, "cb")}, {thread, stack_of(stacks, "aba")},
        {thread, stack_of(stacks, "Ab")}, {thread, stack_of(stacks, "")},
        {thread, stack_of(stacks, "ab")}, {0, stack_of(stacks, "a")},
    };
    struct calltree *tree = calltree_new(stacks, paths, ARRAY_LEN(paths));
    struct out out = OUT_MEMORY;

    (void)state;
    for (size_t i = 0; i < tree->node_count; i++)
        out_printf(&out, "%u%s ", tree->nodes[i].depth, tree->labels[tree->nodes[i].label].text);
    /* The function a and the thread a stay apart. */
    assert_string_equal(out_string(&out), "0all 1a 1a 2a 3b 4a 2c 3b ");
    assert_memory_equal(tree->node_of_path, ((uint32_t[]){7, 5, 4, 2, 4, 1}), 6 * sizeof(uint32_t));
    out_free(&out);
    calltree_free(tree);
    stacks_free(stacks);
}

#define SLICES 400
#define STACKS 300

/* Stack n weighs about 1/(n + 1) of stack 0. */
static void fill(struct slices *slices, uint64_t *by_slice, uint64_t *by_stack)
{
    uint64_t seed = 7;

    for (uint32_t slice = 0; slice < SLICES; slice++) {
        for (uint32_t stack = 0; slice % 10 != 3 && stack < STACKS; stack++) {
            struct slice_entry entry = {.slice = slice, .stack = stack};

            entry.weight_ns = (1000000 + next_random(&seed) % 1000000) / (stack + 1);
            by_slice[slice] += entry.weight_ns;
            by_stack[stack] += entry.weight_ns;
            assert_int_equal(slices_add(slices, &entry), 0);
        }
    }
    slices_finish(slices);
}

static void slices_that_fit_are_exact(void **state)
{
    struct slices slices = {.most_entries = SLICES * STACKS * 9 / 10, .slice_count = SLICES};
    uint64_t by_slice[SLICES] = {0}, by_stack[STACKS] = {0};

    (void)state;
    fill(&slices, by_slice, by_stack);
    assert_int_equal(slices.most_per_slice, 0);
    for (size_t i = 0; i < slices.count; i++)
        by_stack[slices.entries[i].stack] -= slices.entries[i].weight_ns;
    assert_memory_equal(by_stack, (uint64_t[STACKS]){0}, sizeof(by_stack));
    slices_free(&slices);
}

static void thinning_keeps_totals_and_is_fair(void **state)
{
    struct slices slices = {.most_entries = (size_t)SLICES * 40, .slice_count = SLICES};
    uint64_t by_slice[SLICES] = {0}, by_stack[STACKS] = {0}, kept[STACKS] = {0};

    (void)state;
    fill(&slices, by_slice, by_stack);
    assert_in_range(slices.count, slices.most_entries / 2, slices.most_entries);
    for (size_t i = 0; i < slices.count; i++) {
        by_slice[slices.entries[i].slice] -= slices.entries[i].weight_ns;
        kept[slices.entries[i].stack] += slices.entries[i].weight_ns;
    }
    assert_memory_equal(by_slice, (uint64_t[SLICES]){0}, sizeof(by_slice));
    assert_int_equal(kept[0], by_stack[0]);

    /* The light stacks are not lost to the heavy: each group of 20 has its weight within 5%. */
    for (size_t first = 0; first < STACKS; first += 20) {
        uint64_t expected = 0, actual = 0;

        for (size_t stack = first; stack < first + 20; stack++) {
            expected += by_stack[stack];
            actual += kept[stack];
        }
        assert_in_range(actual, expected * 95 / 100, expected * 105 / 100);
    }
    slices_free(&slices);
}

static void thinning_keeps_the_total_of_tiny_weights(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 5000; round++) {
        struct slices slices = {.most_entries = 1 + next_random(&seed) % 8, .slice_count = 1};
        uint64_t total_ns = 0;

        for (uint32_t count = next_random(&seed) % 20; count; count--) {
            struct slice_entry entry = {.weight_ns = next_random(&seed) % 5};

            total_ns += entry.weight_ns;
            assert_int_equal(slices_add(&slices, &entry), 0);
        }
        slices_finish(&slices);
        assert_in_range(slices.count, 0, slices.most_entries);
        for (size_t i = 0; i < slices.count; i++)
            total_ns -= slices.entries[i].weight_ns;
        assert_int_equal(total_ns, 0);
        slices_free(&slices);
    }
}

static void only_our_host_names_are_served(void **state)
{
    const char *const names[] = {"db-1", NULL};
    const char *const ours[] = {"localhost", "LocalHost:9", "127.0.0.1:80", "[::1]:80", "DB-1:1"};
    const char *const others[] = {
        NULL,          "",        ":80",  "example.test", "localhost.example.test",
        "127.0.0.1.x", "db-1.x",  "[::1", "[::1]x",       "[localhost]",
        "::1",         "db-1:8x",
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(ours); i++)
        assert_true(question_host_is_ours(ours[i], names));
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        assert_false(question_host_is_ours(others[i], names));
}

#define TOKEN "0123456789abcdef0123456789abcdef"

static void the_token_must_be_whole(void **state)
{
    (void)state;
    assert_string_equal(question_after_token("/" TOKEN "/info", TOKEN), "/info");
    assert_null(question_after_token("", TOKEN));
    assert_null(question_after_token("/0123/info", TOKEN));
    assert_null(question_after_token("/" TOKEN "0/", TOKEN));
    assert_null(question_after_token("/0123456789abcdef0123456789abcdee/", TOKEN));
}

static void amounts_keep_three_decimals(void **state)
{
    const double values[] = {0, 7, 0.05, 1.9996, 2e15};
    struct out out = OUT_MEMORY;
    struct json json = {.out = &out};

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(values); i++)
        page_write_amount(&json, NULL, values[i]);
    assert_string_equal(out_string(&out), "0,7,0.05,2,2000000000000000");
    out_free(&out);
}

static void a_lone_request_outlives_a_crowd_of_slower_ones(void **state)
{
    struct dots dots = {.most = 100, .to_ns = 1000000};
    uint64_t seed = 3, lone = 0;

    (void)state;
    for (uint64_t id = 1; id <= 50000; id++) {
        struct dot dot = {.id = id, .duration_ns = NS_PER_SEC + next_random(&seed) % NS_PER_MS};

        /* One is early, one is quick and one failed. The last is the slowest. */
        dot.unix_ns = id == 7 ? 0 : 500000;
        dot.duration_ns = id == 8 ? NS_PER_MS : id == 50000 ? 1002 * NS_PER_MS : dot.duration_ns;
        dot.is_error = id == 9;
        assert_int_equal(dots_add(&dots, &dot), 0);
    }
    assert_in_range(dots.capacity, 0, 1000);
    dots_finish(&dots);
    assert_int_equal(dots.seen, 50000);
    assert_int_equal(dots.count, 100);
    assert_int_equal(dots.list[0].id, 50000);
    for (size_t i = 0; i < dots.count; i++)
        lone += dots.list[i].id >= 7 && dots.list[i].id <= 9;
    assert_int_equal(lone, 3);
    free(dots.list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tree_is_in_preorder_by_name),
        cmocka_unit_test(slices_that_fit_are_exact),
        cmocka_unit_test(thinning_keeps_totals_and_is_fair),
        cmocka_unit_test(thinning_keeps_the_total_of_tiny_weights),
        cmocka_unit_test(only_our_host_names_are_served),
        cmocka_unit_test(the_token_must_be_whole),
        cmocka_unit_test(a_lone_request_outlives_a_crowd_of_slower_ones),
        cmocka_unit_test(amounts_keep_three_decimals),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
