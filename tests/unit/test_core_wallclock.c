#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "core/clock.h"
#include "core/ringset.h"
#include "core/wallclock.h"

static void each_stamp_takes_the_origin_of_its_time(void **state)
{
    struct wallclock *clock = wallclock_new_fixed(1000000);

    (void)state;
    wallclock_add_origin(clock, 500, 2000000);
    wallclock_add_origin(clock, 900, -7);
    assert_int_equal(wallclock_unix_ns(clock, 499), 1000499);
    assert_int_equal(wallclock_unix_ns(clock, 500), 2000500);
    assert_int_equal(wallclock_unix_ns(clock, 1000), 993);
    wallclock_free(clock);
}

static void a_traced_call_dates_the_step_that_it_made(void **state)
{
    struct wallclock *clock = wallclock_new_fixed(0);

    (void)state;
    wallclock_add_origin(clock, 500, 1000);
    wallclock_add_origin(clock, 9000, 2000);
    wallclock_was_set_by(clock, 480);
    assert_int_equal(wallclock_unix_ns(clock, 479), 479);
    assert_int_equal(wallclock_unix_ns(clock, 480), 1480);
    /* This step was noticed before its call returned, so the next one must stay where it is. */
    wallclock_was_set_by(clock, 510);
    assert_int_equal(wallclock_unix_ns(clock, 8999), 9999);
    wallclock_free(clock);
}

static void the_real_clock_lies_between_two_readings(void **state)
{
    struct wallclock *clock = wallclock_new();
    /* What the origin may be out by, were every reading of it interrupted. */
    int64_t slack_ns = (int64_t)NS_PER_MS, before_ns = clock_read_ns(CLOCK_REALTIME);

    (void)state;
    assert_non_null(clock);
    wallclock_refresh(clock);

    int64_t unix_ns = wallclock_unix_ns(clock, clock_kernel_ns());
    assert_true(unix_ns >= before_ns - slack_ns &&
                unix_ns <= clock_read_ns(CLOCK_REALTIME) + slack_ns);
    wallclock_free(clock);
}

static void default_rings_shrink_on_a_large_machine(void **state)
{
    (void)state;
    assert_int_equal(ringset_choose_bytes(0, 8 * MIB, 2), 8 * MIB);
    assert_int_equal(ringset_choose_bytes(0, 8 * MIB, 256), MIB);
    assert_int_equal(ringset_choose_bytes(3 * MIB, 8 * MIB, 256), 4 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_stamp_takes_the_origin_of_its_time),
        cmocka_unit_test(a_traced_call_dates_the_step_that_it_made),
        cmocka_unit_test(the_real_clock_lies_between_two_readings),
        cmocka_unit_test(default_rings_shrink_on_a_large_machine),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
