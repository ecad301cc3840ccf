/* What each process did, from readings as the kernel would send them. */
#include <stdio.h>
#include <string.h>

#include "io/usage_book.h"
#include "support/seeded.h"

#define PAGE_BYTES 4096
#define ENDS (READING_IS_LAST | READING_ENDS_PROCESS)

static struct usage_book *book;
static uint64_t now_ns;
static const char *cmdline;
static char listing[512];

static int set_up(void **state)
{
    (void)state;
    book = usage_book_new(PAGE_BYTES);
    cmdline = "db";
    return !book;
}

static int tear_down(void **state)
{
    (void)state;
    usage_book_free(book);
    return 0;
}

static struct sample_process name(void *context, const struct io_owner *owner)
{
    (void)context;
    return (struct sample_process){owner->pid, 0, "db", cmdline, "/"};
}

static void add(uint32_t pid, uint32_t tid, uint64_t written, uint64_t size_kib, uint64_t flags)
{
    struct io_reading reading = {.owner = {.seen_ns = ++now_ns, .pid = pid, .tid = tid},
                                 .serial.address = tid,
                                 .flags = flags,
                                 .resident_pages = size_kib * KIB / PAGE_BYTES,
                                 .counts.of[COUNT_DISK_WRITE_BYTES] = written};

    assert_int_equal(usage_book_add(book, &reading, &(struct usage_namer){NULL, name}), 0);
}

static void list(void *context, const struct usage_interval *interval)
{
    char *at = listing;

    (void)context;
    *at = '\0';
    for (size_t i = 0; i < interval->process_count; i++) {
        const struct process_usage *used = &interval->processes[i];

        at += snprintf(
            at, 100, "[%s: %d bytes, %d to %d KiB%s]",
            used->process.pid ? used->process.cmdline : used->process.comm,
            (int)used->counts.of[USAGE_WRITE_BYTES], (int)(used->resident_before_bytes / KIB),
            (int)(used->resident_after_bytes / KIB), used->counts.of[USAGE_EXITS] ? ", exit" : "");
    }
}

static const char *interval(void)
{
    assert_int_equal(usage_book_close(book, &(struct usage_interval){0}, list, NULL), 0);
    return listing;
}

static void threads_add_up_and_an_idle_process_keeps_its_size(void **state)
{
    (void)state;
    add(1, 1, 0, 1000, 0);
    usage_book_begin(book);
    add(1, 1, 10, 2000, 0);
    add(1, 2, 5, 0, READING_IS_LAST);
    assert_string_equal(interval(), "[db: 15 bytes, 1000 to 2000 KiB]");
    assert_string_equal(interval(), "[db: 0 bytes, 2000 to 2000 KiB]");
    add(1, 1, 17, 0, ENDS | READING_FOLLOWS_ANOTHER);
    assert_string_equal(interval(), "[db: 7 bytes, 2000 to 0 KiB, exit]");
    assert_string_equal(interval(), "");
}

static void a_brief_process_is_kept_only_if_it_used_a_disk(void **state)
{
    (void)state;
    add(1, 1, 0, 0, ENDS);
    add(2, 2, 9, 0, ENDS);
    assert_string_equal(interval(), "[db: 9 bytes, 0 to 0 KiB, exit]");
}

static void memory_follows_an_exec_and_is_not_counted_twice(void **state)
{
    (void)state;
    add(1, 1, 3, 1000, 0);
    interval();
    cmdline = "backup";
    add(1, 1, 4, 500, 0);
    assert_string_equal(interval(), "[backup: 1 bytes, 0 to 500 KiB][db: 0 bytes, 1000 to 0 KiB]");
}

static void slow_growth_adds_up(void **state)
{
    (void)state;
    add(1, 1, 0, 1000, 0);
    interval();
    add(1, 1, 0, 1040, 0);
    assert_string_equal(interval(), "[db: 0 bytes, 1000 to 1000 KiB]");
    add(1, 1, 0, 1080, 0);
    assert_string_equal(interval(), "[db: 0 bytes, 1000 to 1080 KiB]");
}

static void a_lost_exit_keeps_its_bytes_and_gives_up_its_memory(void **state)
{
    (void)state;
    add(1, 1, 0, 1000, 0);
    interval();
    usage_book_add_unnamed(book, &(struct io_counts){.of[COUNT_DISK_WRITE_BYTES] = 8}, 1);
    usage_book_end_vanished(book, ++now_ns);
    assert_string_equal(interval(),
                        "[db: 0 bytes, 1000 to 0 KiB][(other): 8 bytes, 0 to 0 KiB, exit]");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(threads_add_up_and_an_idle_process_keeps_its_size),
        TEST(a_brief_process_is_kept_only_if_it_used_a_disk),
        TEST(memory_follows_an_exec_and_is_not_counted_twice),
        TEST(slow_growth_adds_up),
        TEST(a_lost_exit_keeps_its_bytes_and_gives_up_its_memory),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
