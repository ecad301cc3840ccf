/* Where a step's time went, from made-up events. Times are in milliseconds. */
#include "tests/unit/support/seeded.h"

#include <stdio.h>

#include "linetime/layout.h"
#include "linetime/timeline.h"

static struct timeline *timeline;

static void born(uint64_t at_ms, uint32_t pid, uint32_t parent, const char *comm)
{
    struct thread_identity identity = {pid, pid, parent, parent, comm, true, true};

    timeline_identify(timeline, at_ms * NS_PER_MS, &identity);
}

static void begin(size_t most_segments)
{
    timeline = timeline_new(most_segments);
    born(0, 1, 0, "sh");
}

static void enter(uint64_t at_ms, uint32_t tid, enum cause_kind kind)
{
    timeline_change(timeline, at_ms * NS_PER_MS, tid, &(struct thread_state){.kind = kind});
}

static void sleeps(uint64_t at_ms, uint32_t tid, enum wait_kind wait, const char *call,
                   const char *object)
{
    timeline_change(timeline, at_ms * NS_PER_MS, tid,
                    &(struct thread_state){CAUSE_CALL, wait, call, object});
}

static void wakes(uint64_t at_ms, uint32_t tid, uint32_t waker, enum waker_activity activity)
{
    timeline_wake(timeline, at_ms * NS_PER_MS, tid, waker, activity);
    enter(at_ms, tid, CAUSE_CPU);
}

static void exits(uint64_t at_ms, uint32_t child, uint32_t parent)
{
    wakes(at_ms, parent, child, WAKER_EXITING);
    timeline_end(timeline, at_ms * NS_PER_MS, child);
}

static void expect(uint64_t begin_ms, uint64_t end_ms, const char *expected)
{
    struct step step = {.duration_ns = (end_ms - begin_ms) * NS_PER_MS, .text = ""};
    struct out out = OUT_MEMORY;
    struct causes causes;

    timeline_explain(timeline, begin_ms * NS_PER_MS, end_ms * NS_PER_MS, &causes);
    layout_text(&(struct line_layout){0}, &out, &step, &causes);
    assert_string_equal(strchr(out_string(&out), '['), expected);
    out_free(&out);
    timeline_free(timeline);
}

static void only_the_step_counts(void **state)
{
    (void)state;
    begin(1000);
    sleeps(4000, 1, WAIT_OTHER, "connect", "10.0.0.5:22");
    timeline_wake(timeline, 14000 * NS_PER_MS, 1, 0, WAKER_OTHER);
    enter(15000, 1, CAUSE_CPU);
    enter(15500, 1, CAUSE_DISK);
    expect(2000, 19000,
           "[10.0 s in connect 10.0.0.5:22; 3.5 s disk read in a page fault; 2.5 s on CPU; "
           "1.0 s waiting for a CPU]");
}

static void a_wait_follows_the_child_that_ended_it(void **state)
{
    (void)state;
    begin(1000);
    born(0, 2, 1, "gzip");
    born(0, 3, 1, "idler");
    sleeps(0, 3, WAIT_TIMER, "nanosleep", NULL);
    sleeps(100, 1, WAIT_CHILD, "wait4", NULL);
    exits(1000, 2, 1);
    expect(0, 1000, "[900.0 ms on CPU (gzip, PID 2); 100.0 ms on CPU]");
}

static void a_background_job_that_ends_first_is_not_to_blame(void **state)
{
    (void)state;
    begin(1000);
    born(0, 2, 1, "background");
    born(0, 3, 1, "command");
    sleeps(0, 1, WAIT_CHILD, "wait4", NULL);
    exits(800, 2, 1);
    sleeps(801, 1, WAIT_CHILD, "wait4", NULL);
    exits(1000, 3, 1);
    expect(0, 1000, "[999.0 ms on CPU (command, PID 3)]");
}

static void a_wait_still_open_follows_the_youngest_child(void **state)
{
    (void)state;
    begin(1000);
    born(0, 2, 1, "old");
    born(0, 3, 1, "ssh");
    sleeps(0, 3, WAIT_OTHER, "read", "[::1]:22");
    sleeps(0, 1, WAIT_CHILD, "wait4", NULL);
    expect(0, 1000, "[1.0 s in read [::1]:22 (ssh, PID 3)]");
}

static void a_pipe_is_followed_and_an_interrupts_bystander_is_not(void **state)
{
    (void)state;
    begin(1000);
    born(0, 2, 1, "tar");
    sleeps(0, 1, WAIT_PIPE, "read", "pipe:[7]");
    wakes(600, 1, 2, WAKER_IN_IO);
    sleeps(600, 1, WAIT_TIMER, "nanosleep", NULL);
    wakes(1000, 1, 2, WAKER_IN_IO);
    expect(0, 1000, "[600.0 ms in read pipe:[7] <- on CPU (tar, PID 2); 400.0 ms in nanosleep]");
}

static void before_its_birth_a_writer_is_its_creator(void **state)
{
    (void)state;
    begin(1000);
    sleeps(0, 1, WAIT_TIMER, "nanosleep", NULL);
    wakes(700, 1, 0, WAKER_OTHER);
    born(700, 2, 1, "echo");
    timeline_write(timeline, 1000 * NS_PER_MS, 2);
    expect(0, 1000, "[700.0 ms in nanosleep (sh, PID 1); 300.0 ms on CPU]");
}

static void a_reused_id_is_another_process(void **state)
{
    (void)state;
    begin(1000);
    for (uint64_t i = 0; i < 2; i++) {
        born(600 * i, 2, 1, i ? "second" : "first");
        sleeps(600 * i, 1, WAIT_CHILD, "wait4", NULL);
        exits(600 + 400 * i, 2, 1);
    }
    expect(0, 1000, "[600.0 ms on CPU (first, PID 2); 400.0 ms on CPU (second, PID 2)]");
}

static void lost_events_are_admitted(void **state)
{
    (void)state;
    begin(1000);
    sleeps(200, 1, WAIT_TIMER, "nanosleep", NULL);
    timeline_gap(timeline);
    wakes(900, 1, 0, WAKER_OTHER);
    expect(0, 1000, "[700.0 ms not seen; 300.0 ms on CPU]");
}

static void a_busy_step_keeps_its_sums_in_bounded_memory(void **state)
{
    (void)state;
    begin(1000);
    for (uint32_t i = 0; i < 10000; i++) {
        uint64_t at_ms = i * UINT64_C(10);
        char path[32];

        snprintf(path, sizeof(path), "/data/%u", i);
        born(at_ms, i + 2, 1, "cat");
        sleeps(at_ms, 1, WAIT_CHILD, "wait4", NULL);
        sleeps(at_ms + 3, i + 2, WAIT_OTHER, "read", path);
        exits(at_ms + 10, i + 2, 1);
        timeline_trim(timeline, 0, (at_ms + 10) * NS_PER_MS);
        assert_in_range(timeline_segment_count(timeline), 1, 1000);
    }
    expect(0, 100000, "[70.0 s in read (cat); 30.0 s on CPU (cat)]");
}

static void any_events_at_all_add_up_to_the_step(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 300; round++) {
        uint64_t seed = round, now_ms = 0, sum_ns = 0;
        struct causes causes;

        begin(64);
        for (int i = 0; i < 400; i++) {
            uint32_t tid = 1 + seeded_below(&seed, 6), other = seeded_below(&seed, 7);
            uint64_t event = seeded_below(&seed, 40);

            now_ms += seeded_below(&seed, 30);
            if (event < 15)
                sleeps(now_ms, tid, event % 5, "call", &"abcdefg"[other]);
            else if (event < 30)
                wakes(now_ms, tid, other, event % 4);
            else if (event < 34)
                born(now_ms, tid, other, "child");
            else if (event < 37)
                timeline_end(timeline, now_ms * NS_PER_MS, tid);
            else if (event < 39)
                timeline_write(timeline, now_ms * NS_PER_MS, tid);
            else
                timeline_gap(timeline);
            timeline_trim(timeline, 0, now_ms * NS_PER_MS);
        }
        timeline_explain(timeline, 0, now_ms * NS_PER_MS, &causes);
        for (size_t i = 0; i < causes.count; i++) {
            assert_in_range(causes.list[i].duration_ns, 1, now_ms * NS_PER_MS);
            sum_ns += causes.list[i].duration_ns;
        }
        assert_int_equal(sum_ns, now_ms * NS_PER_MS);
        timeline_free(timeline);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_step_counts),
        cmocka_unit_test(a_wait_follows_the_child_that_ended_it),
        cmocka_unit_test(a_background_job_that_ends_first_is_not_to_blame),
        cmocka_unit_test(a_wait_still_open_follows_the_youngest_child),
        cmocka_unit_test(a_pipe_is_followed_and_an_interrupts_bystander_is_not),
        cmocka_unit_test(before_its_birth_a_writer_is_its_creator),
        cmocka_unit_test(a_reused_id_is_another_process),
        cmocka_unit_test(lost_events_are_admitted),
        cmocka_unit_test(a_busy_step_keeps_its_sums_in_bounded_memory),
        cmocka_unit_test(any_events_at_all_add_up_to_the_step),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
