#include "tests/unit/support/seeded.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/digits.h"
#include "core/out_file.h"

static void check_number(uint64_t value)
{
    struct out out = OUT_MEMORY;
    char expected[96];

    snprintf(expected, sizeof(expected), "%" PRIu64 "%" PRId64 "%" PRIx64 "%12" PRIu64, value,
             (int64_t)value, value, value);
    out_u64(&out, value);
    out_i64(&out, (int64_t)value);
    out_hex(&out, value);
    out_u64_padded(&out, value, 12, ' ');
    assert_string_equal(out_string(&out), expected);
    out_free(&out);
}

static void numbers_agree_with_printf(void **state)
{
    (void)state;
    uint64_t seed = 1;

    for (int i = 0; i < DIGITS_MAX; i++) {
        check_number(powers_of_ten[i]);
        check_number(powers_of_ten[i] - 1);
    }
    check_number(UINT64_MAX);
    check_number((uint64_t)INT64_MIN);
    for (int i = 0; i < 20000; i++)
        check_number(seeded_any_size(&seed));
}

static void printf_of_every_length(void **state)
{
    (void)state;
    for (int length = 1; length < 600; length++) {
        struct out out = OUT_MEMORY;

        out_printf(&out, "%*s", length, "x");
        assert_int_equal(strlen(out_string(&out)), length);
        assert_int_equal(out.data[length - 1], 'x');
        out_free(&out);
    }
}

static void a_file_gets_pieces_of_any_size_in_order(void **state)
{
    (void)state;
    static char data[4 * MIB], back[sizeof(data) + 1];
    int fd = memfd_create("out", 0);
    uint64_t seed = 1;
    struct out out;

    for (size_t i = 0; i < sizeof(data); i++)
        data[i] = (char)seeded_next(&seed);
    out_init_fd(&out, fd, "test");
    for (size_t at = 0, size; at < sizeof(data); at += size) {
        size = min_u64(seeded_below(&seed, 1U << seeded_below(&seed, 21)), sizeof(data) - at);
        out_bytes(&out, data + at, size);
        assert_true(out.capacity_bytes <= MIB);
    }
    assert_int_equal(out_close(&out), 0);
    assert_int_equal(pread(fd, back, sizeof(back), 0), sizeof(data));
    assert_memory_equal(back, data, sizeof(data));
    close(fd);
}

static void a_full_disk_sticks(void **state)
{
    (void)state;
    struct out out;

    assert_int_equal(out_open(&out, "/dev/full"), 0);
    out_str(&out, "a");
    assert_int_equal(out_flush(&out), -ENOSPC);
    out_repeat(&out, 'b', MIB);
    out_printf(&out, "%d", 1);
    assert_int_equal(out_close(&out), -ENOSPC);
}

static void a_closed_pipe_is_no_failure(void **state)
{
    (void)state;
    struct out out;
    int ends[2];

    signal(SIGPIPE, SIG_IGN);
    assert_int_equal(pipe(ends), 0);
    close(ends[0]);
    out_init_fd(&out, ends[1], "test");
    out_str(&out, "a");
    assert_int_equal(out_flush(&out), -EPIPE);
    assert_int_equal(out_close(&out), 0);
    close(ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_agree_with_printf),
        cmocka_unit_test(printf_of_every_length),
        cmocka_unit_test(a_file_gets_pieces_of_any_size_in_order),
        cmocka_unit_test(a_full_disk_sticks),
        cmocka_unit_test(a_closed_pipe_is_no_failure),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
