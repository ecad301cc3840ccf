/* flow's formats, from plain events to their exact text. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "flow/output/formatters.h"
#include "flow/output/why.h"

#define ORIGIN_NS (1000000000LL * 1000000000)

typedef struct writer *writer_maker(const struct writer_options *options);

static struct out out;
static struct call_pool pool;
static struct wallclock *wallclock;
static struct writer *writer;

static void begin(writer_maker *make, bool is_json)
{
    out = OUT_MEMORY;
    wallclock = wallclock_new_fixed(ORIGIN_NS);
    writer = make(&(struct writer_options){&out, wallclock, .tid_width = 3, .is_json = is_json});
}

static int end(void **state)
{
    (void)state;
    writer_free(writer);
    call_pool_clear(&pool);
    wallclock_free(wallclock);
    out_free(&out);
    return 0;
}

static const char *finish(void)
{
    writer->finish(writer, &(struct closing_counts){.events = 2, .mono_ns = 10 * NS_PER_SEC});
    return out_string(&out);
}

static void send_lock_wait(void)
{
    struct call *call = call_new(&pool, KIND_SYSCALL, NULL);
    struct explanation *why = call_explain(call);
    struct event event = {EVENT_ENTER,           .pid = 7,     .tid = 8,
                          .mono_ns = NS_PER_SEC, .call = call, .comm = "worker"};

    call->name = "futex";
    out_str(&call->text.args, "0x10");
    writer->take(writer, &event);
    out_bytes(&why->stack, "_start\0main\0lock", sizeof("_start\0main\0lock"));
    why->has_times = true;
    why->times = (struct wait_sums){.runqueue_ns = 2 * NS_PER_MS, .asleep_ns = 297 * NS_PER_MS};
    why->waker_count = 2;
    why->wakers[0].pid = why->wakers[0].tid = 7;
    why->wakers[0].slept_ns = 297 * NS_PER_MS;
    strcpy(why->wakers[0].name, "flush\033");
    out_bytes(&why->wakers[0].stack, "unlock", sizeof("unlock"));
    why->wakers[1].kind = WAKER_DISK;
    why->wakers[1].slept_ns = 290 * NS_PER_MS;
    strcpy(why->wakers[1].name, "vda");
    out_str(&why->wakers[1].slept_in, "fsync(3)");
    event.type = EVENT_EXIT;
    event.flags = HAS_DURATION | HAS_RESULT;
    event.mono_ns += event.duration_ns = 300 * NS_PER_MS;
    writer->take(writer, &event);
    call_release(&pool, call);
}

static void the_listing(void **state)
{
    (void)state;
    begin(text_writer_new, false);
    send_lock_wait();
    assert_string_equal(finish(), "C  TIME             TID  DURATION  CALL\n"
                                  "0  01:46:41.000000    8            ** thread \"worker\"\n"
                                  "0  01:46:41.000000    8            -> futex(0x10)\n"
                                  "0  01:46:41.300000    8  300.0 ms  <- futex = 0\n"
                                  "       asleep 297.0 ms, run queue 2.0 ms, cpu 1.0 ms\n"
                                  "       in        main > lock\n"
                                  "       woken by  7 flush\\x1b: unlock\n"
                                  "         which waited 290.0 ms in fsync(3) for disk vda\n");
}

static void the_listing_leaves_out_the_interpreter(void **state)
{
    static const char frames[] = "main\0eval\0job (a.py:1)\0eval\0load (a.py:7)\0[python]\0open";
    struct out stack = {.data = (char *)frames, .size_bytes = sizeof(frames)};

    (void)state;
    begin(text_writer_new, false);
    write_stack_text(&out, &stack);
    assert_string_equal(out_string(&out),
                        "       in        job (a.py:1) > load (a.py:7) > [python] > open\n");
}

static void json_lines(void **state)
{
    (void)state;
    begin(json_writer_new, true);
    send_lock_wait();
    assert_string_equal(
        strchr(finish(), '\n') + 1,
        "{\"type\":\"exit\",\"kind\":\"syscall\",\"name\":\"futex\",\"args\":\"0x10\","
        "\"mono_ns\":1300000000,\"time\":\"2001-09-09T01:46:41.300000000+00:00\",\"cpu\":0,"
        "\"pid\":7,\"tid\":8,\"comm\":\"worker\",\"depth\":0,\"duration_ns\":300000000,\"ret\":0,"
        "\"stack\":[\"_start\",\"main\",\"lock\"],\"why\":{\"cpu_ns\":1000000,"
        "\"runqueue_ns\":2000000,\"disk_ns\":0,\"asleep_ns\":297000000},"
        "\"woken_by\":{\"kind\":\"thread\",\"after_ns\":297000000,\"pid\":7,\"tid\":7,"
        "\"comm\":\"flush\\u001b\",\"stack\":[\"unlock\"],\"woken_by\":{\"kind\":\"disk\","
        "\"after_ns\":290000000,\"in\":\"fsync(3)\",\"device\":\"vda\"}}}\n"
        "{\"type\":\"summary\",\"events\":2,\"lost\":0,\"late\":0,\"skipped\":0,\"lost_other\":0,"
        "\"hidden\":0}\n");
}

static void trace_events(void **state)
{
    (void)state;
    begin(chrome_writer_new, false);
    send_lock_wait();
    assert_non_null(strstr(finish(),
                           "{\"ph\":\"X\",\"name\":\"futex\",\"cat\":\"syscall\",\"pid\":7,"
                           "\"tid\":8,\"ts\":1000000.000,\"dur\":300000.000,"));
}

static void the_table_of_calls_and_waits(void **state)
{
    (void)state;
    begin(call_table_new, false);
    send_lock_wait();
    send_lock_wait();
    call_table_add_sum(writer, "read", &(struct call_sum){4, 1, 4000, 1000});
    assert_string_equal(
        finish(), "     COUNT  ERRORS     TOTAL      SELF       P50       P99       MAX  CALL\n"
                  "         2       0  600.0 ms  600.0 ms  300.0 ms  300.0 ms  300.0 ms  futex\n"
                  "         4       1    4.0 us    4.0 us    1.0 us    1.0 us    1.0 us  read\n\n"
                  "     COUNT     TOTAL       MAX  WAITS\n"
                  "         2  600.0 ms  300.0 ms  futex\n"
                  "       asleep 594.0 ms, run queue 4.0 ms, cpu 2.0 ms\n"
                  "       in        main > lock\n"
                  "       woken by  7 flush\\x1b: unlock\n"
                  "         which waited 290.0 ms in fsync(3) for disk vda\n");
}

/* No such process need exist: the table reads nothing of the machine. */
static void the_table_of_processes(void **state)
{
    const struct event events[] = {
        {EVENT_PROCESS_FOUND, .pid = 1, .mono_ns = 2 * NS_PER_SEC, .duration_ns = NS_PER_SEC,
         .value = 9, .text = "make\0all", .text_bytes = 8},
        {EVENT_PROCESS_FOUND, IS_BYSTANDER, .pid = 5, .mono_ns = 2 * NS_PER_SEC},
        {EVENT_FORK, .pid = 1, .mono_ns = 3 * NS_PER_SEC, .value = 2},
        {EVENT_IO_WAIT, .pid = 2, .duration_ns = NS_PER_MS},
        {EVENT_THREAD_EXIT, .pid = 2, .duration_ns = 5 * NS_PER_MS},
        {EVENT_PROCESS_EXIT, .pid = 2, .mono_ns = 4 * NS_PER_SEC, .value = 3 << 8},
        {EVENT_IO_WAIT, .pid = 2, .duration_ns = NS_PER_MS},
        {EVENT_PROCESS_RUNS_ON, .pid = 1, .duration_ns = 20 * NS_PER_MS},
    };

    (void)state;
    begin(process_table_new, false);
    for (size_t i = 0; i < ARRAY_LEN(events); i++)
        writer->take(writer, &events[i]);
    assert_string_equal(
        finish(),
        "    PID  PARENT  START             WALL       CPU  I/O WAIT  STATUS  COMMAND\n"
        "      1       9  01:46:41.000     9.0 s   20.0 ms      0 ns running  make all\n"
        "      2       1  01:46:43.000     1.0 s    5.0 ms    1.0 ms       3  make all\n");
}

static void send_random_call(struct event_sink sink, uint64_t mono_ns, unsigned *seed)
{
    int dice = rand_r(seed);
    struct call *call = call_new(&pool, dice % 50 ? KIND_SYSCALL : KIND_FUNCTION, NULL);
    struct event event = {EVENT_ENTER, .pid = 1, .tid = (uint32_t)dice % 5, .mono_ns = mono_ns,
                          .call = call};

    call->name = "read";
    call->text.is_incomplete = dice % 7 == 0;
    event.comm[0] = dice % 100 ? 'a' : 'b';
    out_repeat(&call->text.args, 'x', (size_t)dice % 90);
    out_repeat(&call->text.path, 'p', (size_t)dice % 11);
    sink.take(sink.context, &event);
    event.type = EVENT_EXIT;
    event.flags = HAS_DURATION | HAS_RESULT;
    event.value = dice % 3 ? dice : -ENOENT;
    event.text = dice % 3 ? NULL : "-1 ENOENT";
    event.text_bytes = event.text ? strlen(event.text) : 0;
    sink.take(sink.context, &event);
    call_release(&pool, call);
}

static struct out flood(writer_maker *make, size_t thread_count)
{
    struct out file = OUT_MEMORY;
    unsigned seed = 1;

    begin(make, make == json_writer_new);
    out.fd = memfd_create("flood", 0);
    wallclock_add_origin(wallclock, 15000 * NS_PER_US, 2 * ORIGIN_NS);

    struct formatters *formatters = formatters_new(writer, make, thread_count);
    for (uint64_t i = 1; i <= 30000; i++) {
        send_random_call((struct event_sink){formatters, formatters_take}, i * NS_PER_US, &seed);
        if (i % 11000 == 0)
            formatters_settle(formatters);
    }
    formatters_free(formatters);
    assert_int_equal(out_flush(&out), 0);

    size_t size_bytes = (size_t)lseek(out.fd, 0, SEEK_CUR);
    char *at = out_reserve(&file, size_bytes);
    out_commit(&file, at + pread(out.fd, at, size_bytes, 0));
    close(out.fd);
    end(NULL);
    return file;
}

static void threads_write_the_same_bytes(void **state)
{
    (void)state;
    for (int is_json = 0; is_json < 2; is_json++) {
        writer_maker *make = is_json ? json_writer_new : text_writer_new;
        struct out alone = flood(make, 0), together = flood(make, 3);

        assert_true(alone.size_bytes > 3 * MIB);
        assert_int_equal(alone.size_bytes, together.size_bytes);
        assert_int_equal(memcmp(alone.data, together.data, alone.size_bytes), 0);
        out_free(&alone);
        out_free(&together);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_listing, end),
        cmocka_unit_test_teardown(the_listing_leaves_out_the_interpreter, end),
        cmocka_unit_test_teardown(json_lines, end),
        cmocka_unit_test_teardown(trace_events, end),
        cmocka_unit_test_teardown(the_table_of_calls_and_waits, end),
        cmocka_unit_test_teardown(the_table_of_processes, end),
        cmocka_unit_test(threads_write_the_same_bytes),
    };

    setenv("TZ", "UTC0", true);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
