/* What only format 2 holds, from the file that is kept as its witness. See recorder_support.py. */
#include <stdlib.h>

#include "recording/requests.h"
#include "support/seeded.h"

static int set_up(void **state)
{
    *state = recording_open("tests/fixtures/stacksample/v2.db");
    return !*state;
}

static int tear_down(void **state)
{
    recording_close(*state);
    return 0;
}

static struct frame_text innermost(struct recording *recording, uint32_t stack)
{
    size_t depth;
    const uint32_t *frames = stacks_stack(recording_stacks(recording), stack, &depth);

    return stacks_frame_text(recording_stacks(recording), frames[depth - 1]);
}

static int check_explanation(void *recording, const struct recording_request *found)
{
    const struct request *request = &found->request;

    assert_int_equal(request->parts_ns[REQUEST_ASLEEP], 600 * NS_PER_MS);
    assert_int_equal(request->call_count, 1);
    assert_string_equal(request->calls[0].label, "SELECT * FROM carts WHERE id = ?");
    assert_int_equal(request->calls[0].protocol, REQUEST_POSTGRES);
    assert_int_equal(request->stack_count, 2);
    assert_int_equal(request->stacks[0].kind, REQUEST_STACK_WAIT);
    assert_string_equal(request->stacks[0].wakers[0].comm, "postgres");

    struct frame_text script = innermost(recording, request->stacks[0].stack);
    assert_string_equal(script.runtime, "python");
    assert_string_equal(script.file, "/srv/shop.py");
    assert_int_equal(script.line, 41);

    struct frame_text native = innermost(recording, request->stacks[0].wakers[0].stack);
    assert_string_equal(native.build_id, "00112233445566778899aabbccddeeff00112233");
    assert_int_equal(native.address, 0x4a2c4);
    return 1;
}

static int check_head(void *id, const struct recording_request *found)
{
    assert_int_equal(*(uint64_t *)id, 0);
    *(uint64_t *)id = found->id;
    assert_string_equal(found->process->comm, "api");
    assert_string_equal(found->request.label, "GET /checkout");
    assert_string_equal(found->request.status, "200");
    assert_string_equal(found->request.peer, "10.0.0.7:51234");
    assert_int_equal(found->request.duration_ns, 800 * NS_PER_MS);
    return 0;
}

static void a_slow_request_has_its_calls_and_whole_frames(void **state)
{
    uint64_t id = 0;

    assert_int_equal(recording_requests(*state, &RECORDING_EVERYTHING, check_head, &id), 0);
    assert_int_equal(recording_request(*state, id, check_explanation, *state), 1);
}

static void all_requests_are_summed(void **state)
{
    struct request_sum *sums;
    size_t count;

    assert_int_equal(recording_request_sums(*state, &RECORDING_EVERYTHING, &sums, &count), 0);
    assert_int_equal(count, 1);
    assert_int_equal(sums[0].errors, 3);
    assert_int_equal(sums[0].durations_ns.count, 100);
    assert_int_equal(sums[0].durations_ns.sum, 998 * NS_PER_MS);
    assert_in_range(histogram_percentile(&sums[0].durations_ns, 50), 1960000, 2040000);
    recording_free_request_sums(sums, count);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_slow_request_has_its_calls_and_whole_frames),
        TEST(all_requests_are_summed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
