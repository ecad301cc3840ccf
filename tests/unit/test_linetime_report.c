/* The arithmetic of steps, and what is printed, on a fake clock. */
#include "tests/unit/support/seeded.h"

#include <stdlib.h>

#include "linetime/report.h"
#include "linetime/slowest.h"

#define START_UNIX_NS INT64_C(1310591849000000000)

struct input {
    uint64_t at_ms;
    const char *text; /* NULL ends the input, and "" is a gap of 7 bytes */
};

static void expect(struct report_options options, const struct input *input, const char *expected)
{
    struct out out = OUT_MEMORY;
    struct wallclock *clock = wallclock_new_fixed(START_UNIX_NS);

    setenv("TZ", "UTC", 1);

    struct line_report *report = report_new(&options, &out, clock, 0);
    for (; input->text; input++) {
        if (*input->text)
            report_feed(report, input->text, strlen(input->text), input->at_ms * NS_PER_MS,
                        (struct line_writer){0});
        else
            report_gap(report, 7, input->at_ms * NS_PER_MS);
    }
    report_finish(report, input->at_ms * NS_PER_MS);
    assert_string_equal(out_string(&out), expected);
    report_free(report);
    wallclock_free(clock);
    out_free(&out);
}

static const struct report_options first = {.order = ORDER_COMMAND_FIRST};
static const struct report_options after = {.order = ORDER_REPORT_AFTER};
static const struct input announced[] = {
    {2000, "a\n"}, {2500, "b\n"}, {3250, "c\n"}, {3500, "d\n"}, {3600, NULL}};
static const struct input reported[] = {
    {500, "a\n"}, {1250, "b\n"}, {1500, "c\n"}, {1600, "d\n"}, {9000, NULL}};

static void both_orders(void **state)
{
    (void)state;
    const char *expected = "0.500000 a\n0.750000 b\n0.250000 c\n0.100000 d\n";

    expect(first, announced, expected);
    expect(after, reported, expected);
}

static void a_line_in_two_parts_has_the_time_between_them(void **state)
{
    (void)state;
    const struct input input[] = {{0, "copying... "}, {3000, "done\nb\nc"}, {3400, NULL}};

    expect(first, input, "3.000000 copying... done\n0.000000 b\n0.400000 c");
    expect(after, input, "3.000000 copying... done\n0.000000 b\n0.000000 c");
}

static void wallclock_is_when_the_step_began(void **state)
{
    (void)state;
    const struct input input[] = {{1000, "a\n"}, {3000, "b"}, {3052, NULL}};

    expect((struct report_options){.shows_wallclock = true, .shows_totals = true}, input,
           "2011-07-13 21:17:30 2.000000 a\n2011-07-13 21:17:32 0.052000 b\n"
           "Start Time: 2011-07-13 21:17:29\nEnd Time: 2011-07-13 21:17:32\nElapsed: 3.052000\n");
    expect((struct report_options){.order = ORDER_REPORT_AFTER, .shows_wallclock = true}, input,
           "2011-07-13 21:17:29 1.000000 a\n2011-07-13 21:17:30 2.000000 b");
}

static void min_and_slowest(void **state)
{
    (void)state;
    expect((struct report_options){.min_ns = 500 * NS_PER_MS, .slowest_count = 3}, announced,
           "0.500000 a\n0.750000 b\nSlowest:\n0.750000 b\n0.500000 a\n0.250000 c\n");
}

static void a_gap_has_its_own_time(void **state)
{
    (void)state;
    const struct input input[] = {{0, "a"}, {100, ""}, {300, ""}, {900, "b\n"}, {1000, NULL}};

    expect(first, input,
           "0.100000 a\n0.200000 [linetime: 7 bytes lost]\n0.600000 [linetime: 7 bytes lost]\n"
           "0.100000 b\n");
}

struct totals {
    struct out text;
    uint64_t end_ns;
};

static void add_step(void *context, const struct step *step)
{
    struct totals *totals = context;

    assert_int_equal(step->begin_ns, totals->end_ns);
    totals->end_ns += step->duration_ns;
    out_bytes(&totals->text, step->text, step->size_bytes);
    out_str(&totals->text, step->has_newline ? "\n" : "");
}

static void steps_tile_the_time_and_the_bytes(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 500; round++) {
        struct totals totals = {.text = OUT_MEMORY};
        struct steps steps;
        uint64_t seed = round, now_ns = 0;
        char data[200];

        for (size_t i = 0; i < sizeof(data); i++)
            data[i] = "ab\0\r\n\n"[seeded_below(&seed, 6)];
        steps_init(&steps, round % 2, 0, add_step, &totals);
        for (size_t at = 0, size; at < sizeof(data); at += size) {
            size = min_u64(1 + seeded_below(&seed, 12), sizeof(data) - at);
            now_ns += at ? seeded_below(&seed, 1000) : 0;
            steps_feed(&steps, data + at, size, now_ns, (struct line_writer){0});
        }
        steps_finish(&steps, now_ns);
        assert_int_equal(totals.end_ns, now_ns);
        assert_int_equal(totals.text.size_bytes, sizeof(data));
        assert_memory_equal(totals.text.data, data, sizeof(data));
        steps_release(&steps);
        out_free(&totals.text);
    }
}

static void slowest_agrees_with_a_search(void **state)
{
    (void)state;
    for (uint64_t limit = 1; limit < 40; limit++) {
        struct slowest slowest = {.limit = limit};
        uint64_t seed = limit, durations_ns[300];

        for (size_t i = 0; i < ARRAY_LEN(durations_ns); i++) {
            durations_ns[i] = 1 + seeded_below(&seed, 50);
            if (slowest_wants(&slowest, durations_ns[i]))
                assert_non_null(slowest_add(&slowest, durations_ns[i], i));
        }
        slowest_sort(&slowest);
        for (size_t rank = 0; rank < limit; rank++) {
            size_t best = 0;

            for (size_t i = 0; i < ARRAY_LEN(durations_ns); i++)
                best = durations_ns[i] > durations_ns[best] ? i : best;
            assert_int_equal(slowest.heap[rank].number, best);
            durations_ns[best] = 0;
        }
        slowest_release(&slowest);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_orders),
        cmocka_unit_test(a_line_in_two_parts_has_the_time_between_them),
        cmocka_unit_test(wallclock_is_when_the_step_began),
        cmocka_unit_test(min_and_slowest),
        cmocka_unit_test(a_gap_has_its_own_time),
        cmocka_unit_test(steps_tile_the_time_and_the_bytes),
        cmocka_unit_test(slowest_agrees_with_a_search),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
