/* The accounting, fed with readings as the kernel would send them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "core/util.h"
#include "iotop/columns.h"
#include "iotop/ledger.h"

/* Above any real PID, so that no title is read from /proc. */
#define PID 5000000
#define WRITTEN COUNT_BYTES(IO_FILE, IO_WRITE)
#define ENDS (READING_IS_LAST | READING_ENDS_PROCESS)

static uint64_t now_ns;

static struct ledger *ledger_with(struct ledger_options options)
{
    struct ledger *ledger = ledger_new(&options);

    now_ns = 1000;
    for (int kind = 0; kind < VIEW_KIND_COUNT; kind++)
        assert_int_equal(ledger_open_view(ledger, kind), 0);
    return ledger;
}

static struct ledger *ledger_keeping(size_t gone_rows)
{
    return ledger_with((struct ledger_options){.limits.gone_rows = gone_rows});
}

static struct io_reading reading(uint32_t pid, uint32_t tid, uint64_t written, uint64_t flags)
{
    return (struct io_reading){
        .owner = {.seen_ns = ++now_ns, .pid = PID + pid, .tid = PID + tid, .process_comm = "db"},
        .serial.address = tid,
        .flags = flags,
        .counts.of[WRITTEN] = written,
    };
}

static void add(struct ledger *ledger, struct io_reading added)
{
    ledger_add_reading(ledger, &added);
}

static void tick(struct ledger *ledger)
{
    now_ns += NS_PER_SEC;
    ledger_close_interval(ledger, now_ns, NS_PER_SEC);
    assert_int_equal(ledger_error(ledger), 0);
}

struct listing {
    size_t rows, gone;
    uint64_t written;
    const struct io_row *last;
};

static void list_row(struct listing *listing, const struct view *view, const struct io_row *row,
                     bool is_total)
{
    if (!view_lists(view, row, is_total))
        return;
    listing->rows++;
    listing->gone += row->is_gone;
    listing->written += row_tally(row, is_total)->counts.of[WRITTEN];
    listing->last = row;
}

static struct listing list(const struct ledger *ledger, enum view_kind kind, bool is_total)
{
    const struct view *view = ledger_view(ledger, kind);
    struct listing listing = {.last = &view->other};

    list_row(&listing, view, &view->other, is_total);
    for (struct table_cursor at = {0}; table_next(view->rows, &at);)
        list_row(&listing, view, *(struct io_row **)at.value, is_total);
    return listing;
}

#define assert_listed(ledger, kind, is_total, row_count, gone_count, bytes)                        \
    do {                                                                                           \
        struct listing listed = list(ledger, kind, is_total);                                      \
        assert_int_equal(listed.rows, row_count);                                                  \
        assert_int_equal(listed.gone, gone_count);                                                 \
        assert_int_equal(listed.written, bytes);                                                   \
    } while (0)

static void intervals_are_differences_and_an_exit_shows_once(void **state)
{
    struct ledger *ledger = *state = ledger_keeping(10);

    ledger_add_baseline(ledger, &(struct io_snapshot){.reading = reading(1, 1, 900, 0)});
    tick(ledger);
    add(ledger, reading(1, 1, 1000, 0));
    add(ledger, reading(1, 2, 5 * GIB, READING_IS_LAST));
    tick(ledger);
    assert_listed(ledger, BY_PROCESS, false, 1, 0, 5 * GIB + 100);
    assert_listed(ledger, BY_THREAD, false, 2, 1, 5 * GIB + 100);
    add(ledger, reading(1, 1, 1003, 0));
    add(ledger, reading(1, 1, 1007, ENDS | READING_FOLLOWS_ANOTHER));
    tick(ledger);
    assert_listed(ledger, BY_PROCESS, false, 1, 1, 7);
    tick(ledger);
    assert_listed(ledger, BY_PROCESS, false, 0, 0, 0);
    assert_listed(ledger, BY_PROCESS, true, 1, 1, 5 * GIB + 107);
}

static void a_counter_that_dips_is_not_counted_again(void **state)
{
    struct ledger *ledger = *state = ledger_keeping(10);
    const uint64_t values[] = {50, 40, 55};

    for (size_t i = 0; i < ARRAY_LEN(values); i++) {
        add(ledger, reading(1, 1, values[i], 0));
        tick(ledger);
    }
    assert_listed(ledger, BY_PROCESS, true, 1, 0, 55);
}

static void a_reused_pid_is_another_row(void **state)
{
    struct ledger *ledger = *state = ledger_keeping(10);
    struct io_reading second = reading(1, 1, 7, 0);

    second.owner.process_start_ns = second.owner.thread_start_ns = second.serial.start_ns = 9;
    add(ledger, reading(1, 1, 100, ENDS));
    add(ledger, second);
    tick(ledger);
    assert_listed(ledger, BY_PROCESS, false, 2, 1, 107);
    assert_listed(ledger, BY_COMMAND, false, 1, 0, 107);
    assert_int_equal(column_of_row(COLUMN_PROCESSES, list(ledger, BY_COMMAND, true).last, true), 2);
}

static void an_older_reading_does_not_rename(void **state)
{
    struct ledger *ledger = *state = ledger_keeping(10);
    struct io_reading old = reading(1, 2, 1, READING_IS_LAST), new = reading(1, 1, 1, 0);

    snprintf(new.owner.process_comm, COMM_BYTES, "new");
    add(ledger, new);
    add(ledger, old);
    tick(ledger);
    assert_string_equal(list(ledger, BY_PROCESS, false).last->comm, "new");
}

static void io_workers_share_the_main_thread_row(void **state)
{
    struct ledger *ledger = *state = ledger_keeping(10);
    struct io_reading flagged = reading(1, 2, 20, 0), named = reading(1, 3, 300, READING_IS_LAST);

    flagged.owner.is_io_worker = true;
    snprintf(named.owner.thread_comm, COMM_BYTES, "iou-wrk-1");
    add(ledger, reading(1, 1, 1, 0));
    add(ledger, flagged);
    add(ledger, named);
    tick(ledger);
    assert_listed(ledger, BY_THREAD, false, 1, 0, 321);
}

static void a_process_born_after_the_snapshot_has_not_exited(void **state)
{
    struct ledger *ledger = *state = ledger_keeping(10);
    struct io_owner owner = reading(1, 1, 0, 0).owner;

    ledger_add_title(ledger, &owner, "/bin/db\0-x\0\0", 12);
    ledger_close_interval(ledger, owner.seen_ns - 1, 1);
    assert_listed(ledger, BY_PROCESS, false, 1, 0, 0);
    assert_string_equal(process_short_title(list(ledger, BY_PROCESS, false).last->process),
                        "db -x");
    tick(ledger);
    assert_listed(ledger, BY_PROCESS, false, 1, 1, 0);
}

static void a_last_reading_that_comes_too_late_is_a_loss(void **state)
{
    struct ledger *ledger = *state = ledger_keeping(10);

    add(ledger, reading(1, 1, 100, 0));
    add(ledger, reading(2, 2, 100, 0));
    for (int i = 0; i < 60; i++) {
        tick(ledger);
        if (i == 5)
            add(ledger, reading(1, 1, 101, ENDS | READING_FOLLOWS_ANOTHER));
    }
    add(ledger, reading(2, 2, 150, ENDS | READING_FOLLOWS_ANOTHER));
    tick(ledger);
    assert_listed(ledger, BY_PROCESS, true, 2, 2, 201);
    assert_int_equal(ledger_late_exits(ledger), 1);
}

static void leaving_the_cgroup_while_dying_counts_once(void **state)
{
    struct ledger *ledger = *state = ledger_keeping(10);

    add(ledger, reading(1, 1, 5, 0));
    add(ledger, reading(1, 1, 8, READING_IS_LAST | READING_HAS_LEFT));
    add(ledger, reading(1, 1, 8, ENDS | READING_FOLLOWS_ANOTHER));
    tick(ledger);
    assert_listed(ledger, BY_PROCESS, true, 1, 1, 8);
    assert_int_equal(ledger_late_exits(ledger), 0);
}

static void another_user_s_io_is_not_inherited(void **state)
{
    static const uid_t wanted = 7;
    struct ledger *ledger = *state =
        ledger_with((struct ledger_options){.uids = &wanted, .uid_count = 1});
    struct io_reading dropped = reading(1, 1, 130, 0);

    add(ledger, reading(1, 1, 100, 0));
    tick(ledger);
    assert_listed(ledger, BY_PROCESS, false, 0, 0, 0);
    dropped.owner.uid = wanted;
    add(ledger, dropped);
    tick(ledger);
    assert_listed(ledger, BY_PROCESS, true, 1, 0, 30);
}

static void dead_threads_count_once_in_a_lifetime(void **state)
{
    struct ledger *ledger = *state = ledger_keeping(10);

    for (uint32_t tid = 1; tid <= 3; tid++)
        ledger_add_baseline(ledger,
                            &(struct io_snapshot){.reading = reading(1, tid, 0, 0),
                                                  .thread_history.of[PROC_WRITE_BYTES] = 10,
                                                  .dead_history.of[PROC_WRITE_BYTES] = 500});
    tick(ledger);
    assert_int_equal(row_lifetime(list(ledger, BY_THREAD, true).last, PROC_WRITE_BYTES), 10);
    add(ledger, reading(1, 1, 4, 0));
    tick(ledger);
    assert_int_equal(row_lifetime(list(ledger, BY_PROCESS, true).last, PROC_WRITE_BYTES), 534);
}

static void latency_has_a_mean_and_a_tail(void **state)
{
    struct ledger *ledger = *state = ledger_keeping(10);
    struct block_origin request = {.owner = reading(1, 1, 0, 0).owner, .device = 8};

    for (int i = 0; i < 100; i++)
        ledger_add_request(ledger, &request, i < 98 ? 1000 : 501000);
    tick(ledger);
    for (int i = 0; i < 2; i++) {
        const struct io_row *row = list(ledger, i ? BY_DEVICE : BY_PROCESS, false).last;

        assert_int_equal(column_of_row(COLUMN_LATENCY, row, false), 11000);
        assert_in_range(column_of_row(COLUMN_P99, row, false), 493000, 501000);
    }
}

static void a_full_path_is_not_replaced_by_a_guess(void **state)
{
    struct ledger *ledger = *state = ledger_keeping(0);
    struct file_key key = {.id = {.inode = 12, .device = 8}};

    ledger_name_file(ledger, &key.id, "/old", PATH_FULL);
    ledger_name_file(ledger, &key.id, "/renamed", PATH_FULL);
    ledger_name_file(ledger, &key.id, "vda:/renamed", PATH_IN_FILESYSTEM);
    /* A name may come an interval before the counts. */
    tick(ledger);
    assert_listed(ledger, BY_FILE, true, 0, 0, 0);
    ledger_add_file(ledger, &key, IO_FILE, &(struct file_counts){.of[FILE_WRITE_BYTES] = 9});
    tick(ledger);
    assert_listed(ledger, BY_FILE, false, 1, 1, 9);
    assert_listed(ledger, BY_DEVICE, false, 1, 1, 9);
    assert_string_equal(list(ledger, BY_FILE, false).last->name, "/renamed");
}

static void one_long_interval_of_exits_takes_bounded_memory(void **state)
{
    struct ledger *ledger = *state = ledger_keeping(MAX_GONE_ROWS);
    struct view *view = ledger_view(ledger, BY_PROCESS);

    add(ledger, reading(0, 0, 1000, ENDS));
    for (uint32_t pid = 1; pid <= 50000; pid++) {
        add(ledger, reading(pid, pid, 1, ENDS));
        assert_in_range(table_count(view->rows), 1, MAX_GONE_ROWS * 9 / 8 + 1);
    }
    tick(ledger);
    assert_int_equal(list(ledger, BY_PROCESS, false).written, 51000);
    view_finish(view);
    assert_listed(ledger, BY_PROCESS, true, MAX_GONE_ROWS + 1, MAX_GONE_ROWS + 1, 51000);
    assert_int_equal(view->other.total.counts.of[WRITTEN], view->folded_rows);
}

/* Threads come, write and go, and some last readings are lost as they are in a full ring. */
static void random_lives_always_add_up(void **state)
{
    struct {
        uint32_t tid;
        uint64_t written, reported;
    } slots[40] = {0};
    struct ledger *ledger = *state = ledger_keeping(16);
    unsigned seed = 1;
    uint64_t truth = 0, before = 0;

    for (uint32_t step = 1; step <= 60000; step++) {
        size_t at = (size_t)rand_r(&seed) % ARRAY_LEN(slots);
        uint64_t size_bytes = (uint64_t)rand_r(&seed) % 5000;
        int fate = rand_r(&seed) % 16;

        slots[at].tid = slots[at].tid ? slots[at].tid : step;
        slots[at].written += size_bytes;
        truth += size_bytes;
        if (fate == 0)
            ledger_add_unnamed(
                ledger, &(struct io_counts){.of[WRITTEN] = slots[at].written - slots[at].reported});
        else if (fate < 4)
            add(ledger, reading(slots[at].tid, slots[at].tid, slots[at].written, ENDS));
        if (fate < 4)
            memset(&slots[at], 0, sizeof(slots[at]));
        if (step % 200)
            continue;
        for (at = 0; at < ARRAY_LEN(slots); at++) {
            if (slots[at].tid)
                add(ledger, reading(slots[at].tid, slots[at].tid, slots[at].written, 0));
            slots[at].reported = slots[at].written;
        }
        tick(ledger);
        for (int kind = 0; view_has_tasks(kind); kind++) {
            assert_int_equal(list(ledger, kind, false).written, truth - before);
            assert_int_equal(list(ledger, kind, true).written, truth);
            assert_in_range(table_count(ledger_view(ledger, kind)->rows), 1, 200);
        }
        assert_int_equal(ledger_sum(ledger, true)->counts.of[WRITTEN], truth);
        before = truth;
    }
}

static int free_ledger(void **state)
{
    ledger_free(*state);
    return 0;
}

#define TEST(name) cmocka_unit_test_teardown(name, free_ledger)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(intervals_are_differences_and_an_exit_shows_once),
        TEST(a_counter_that_dips_is_not_counted_again),
        TEST(a_reused_pid_is_another_row),
        TEST(an_older_reading_does_not_rename),
        TEST(io_workers_share_the_main_thread_row),
        TEST(a_process_born_after_the_snapshot_has_not_exited),
        TEST(a_last_reading_that_comes_too_late_is_a_loss),
        TEST(leaving_the_cgroup_while_dying_counts_once),
        TEST(another_user_s_io_is_not_inherited),
        TEST(dead_threads_count_once_in_a_lifetime),
        TEST(latency_has_a_mean_and_a_tail),
        TEST(a_full_path_is_not_replaced_by_a_guess),
        TEST(one_long_interval_of_exits_takes_bounded_memory),
        TEST(random_lives_always_add_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
