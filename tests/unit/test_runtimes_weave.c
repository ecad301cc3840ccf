/*
 * Stacks are written innermost first, a letter for each frame. Of native ones, L is the loop, J
 * compiled code, R the runner, d another of the interpreter's and x a library's. A script's are
 * digits, and "|" follows an entry.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runtimes/heap/weave.h"

#define FRAME_BYTES 64

static char interpreter, library;
static const char language_name[] = "test";
static const char *const digits[] = {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"};
static struct runtime_stack stack;

struct weave_case {
    const char *native, *script;
    const char *loop_frames; /* for each entry, the index of the native frame that runs it */
    bool native_is_cut, script_is_cut, has_runner;
    enum heap_nesting nesting;
};

static void fill_stack(const struct weave_case *given)
{
    stack.count = 0;
    stack.truncation = given->native_is_cut ? "native" : NULL;
    for (const char *at = given->native; *at; at++) {
        struct runtime_frame *frame = runtime_stack_add(&stack);

        frame->code.object = (struct object *)(*at == 'x' ? &library : &interpreter);
        frame->runtime = *at == 'J' ? language_name : NULL;
        frame->code.address = (uint64_t)*at;
        frame->sp = stack.count * FRAME_BYTES;
    }
}

static size_t parse_script(const struct weave_case *given, struct woven_frame *frames)
{
    const char *loop = given->loop_frames;
    size_t count = 0;

    for (const char *at = given->script; *at; at++) {
        if (*at != '|') {
            frames[count++] = (struct woven_frame){.function = digits[*at - '0']};
            continue;
        }
        frames[count - 1].is_entry = true;
        if (loop)
            frames[count - 1].stack_address = (uint64_t)(*loop++ - '0' + 1) * FRAME_BYTES + 8;
    }
    return count;
}

/* The result ends in "!" if it is truncated. */
static const char *woven(const struct weave_case *given)
{
    static char result[128];
    struct heap_language language = {
        .name = language_name, .unreadable = "unreadable", .nesting = given->nesting};
    struct heap_loops loops = {.count = 1, .parts = {{'L', 'L' + 1}}};
    struct woven_frame frames[32];
    struct weave_input input = {.language = &language,
                                .object = (struct object *)&interpreter,
                                .loops = &loops,
                                .frames = frames,
                                .count = parse_script(given, frames),
                                .truncation = given->script_is_cut ? "script" : NULL};
    struct weaver *weaver = weaver_new();
    char *end = result;

    if (given->has_runner)
        loops.runner = (struct object_extent){'R', 'R' + 1};
    fill_stack(given);
    weave(weaver, &input, &stack);
    weaver_free(weaver);
    for (size_t i = 0; i < stack.count; i++)
        *end++ = (char)(stack.frames[i].function ? (uint64_t)*stack.frames[i].function
                                                 : stack.frames[i].code.address);
    strcpy(end, stack.truncation ? "!" : "");
    return result;
}

#define CHECK(expected, native_, script_, ...)                                                     \
    assert_string_equal(                                                                           \
        woven(&(struct weave_case){.native = native_, .script = script_, __VA_ARGS__}), expected)

static void runs_take_the_place_of_loops(void **state)
{
    (void)state;
    CHECK("xd123dx", "xdLddLdx", "12|3|");
    CHECK("1xdx23d", "LdxdxdLd", "1|23|");
    CHECK("1x2", "LxL", "1|2|");
}

static void a_call_that_is_half_made_is_left_out(void **state)
{
    (void)state;
    CHECK("d1x2d", "dLdLxLd", "1|2|");
    CHECK("dd2x3d", "ddLxLd", "1|2|3|");
}

static void addresses_beat_counts(void **state)
{
    (void)state;
    CHECK("1xLd", "LxLd", "1|", .loop_frames = "0");
    CHECK("1x2d", "dxLd", "1|2|", .loop_frames = "02");
}

static void what_cannot_be_paired_stays_in_order(void **state)
{
    (void)state;
    CHECK("x1234d", "xLxLd", "1|2|3|4|");
    CHECK("xdd!", "xdd", "1|2|");
    CHECK("xdd", "xdd", "1|");
    CHECK("xx", "xx", "1|2|");
}

static void a_walk_that_was_cut_is_truncated(void **state)
{
    (void)state;
    CHECK("d1x23!", "dLxLxLd", "1|23", .script_is_cut = true);
    CHECK("dLd!", "dLd", "", .script_is_cut = true);
    CHECK("d1x23!", "dLxd", "1|2|3|", .native_is_cut = true);
    CHECK("x12!", "x", "1|2|", .native_is_cut = true);
}

static void frames_without_a_loop_shift_nothing(void **state)
{
    (void)state;
    CHECK("1x2d", "LdLdxLd", "1|2|", .nesting = HEAP_NESTS_LOOPS);
    CHECK("1x2d", "JdLxLd", "1|2|", .nesting = HEAP_NESTS_COMPILED);
    CHECK("123d", "LdJdJd", "1|2|3|", .nesting = HEAP_NESTS_COMPILED);
    CHECK("1x23d", "LxLd", "1|2|3");
    CHECK("1x2Rd", "LxLRd", "1|2|", .has_runner = true);
    CHECK("1x2ddR", "LxLddR", "1|2|3|", .has_runner = true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_take_the_place_of_loops),
        cmocka_unit_test(a_call_that_is_half_made_is_left_out),
        cmocka_unit_test(addresses_beat_counts),
        cmocka_unit_test(what_cannot_be_paired_stays_in_order),
        cmocka_unit_test(a_walk_that_was_cut_is_truncated),
        cmocka_unit_test(frames_without_a_loop_shift_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
