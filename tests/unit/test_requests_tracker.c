#include "tests/unit/support/seeded.h"

#include <stdio.h>
#include <stdlib.h>

#include "requests/copy.h"
#include "requests/history.h"
#include "requests/sums.h"
#include "requests/tracker.h"

#define TID 7
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

/* What the kernel would know. */
static struct fake_kernel {
    struct request_tracker *tracker;
    struct request_history *history;
    struct transfer_facts facts;
    uint64_t now_ns;
    struct request *slow[4];
    size_t slow_count;
} fake;

static void keep_slow(void *context, const struct request *request,
                      const struct request_span *spans, size_t span_count)
{
    struct request explained = *request;

    (void)context;
    request_history_explain(fake.history, &explained, spans, span_count);
    fake.slow[fake.slow_count++] = request_copy(&explained);
}

static void begin(uint64_t least_ns, void (*answered)(void *, const struct request *))
{
    fake = (struct fake_kernel){request_tracker_new(&(struct request_tracker_options){
                                    .least_ns = least_ns, .answered = answered, .slow = keep_slow}),
                                request_history_new(), .now_ns = NS_PER_SEC};
}

static void end(void)
{
    request_tracker_free(fake.tracker);
    request_history_free(fake.history);
    while (fake.slow_count)
        free(fake.slow[--fake.slow_count]);
}

static void announce(uint64_t connection, bool is_client)
{
    struct connection_record record = {
        .header = {.mono_ns = ++fake.now_ns, .pid = TID, .tid = TID, .type = RECORD_CONNECTION},
        .connection = connection,
        .verdict = VERDICT_HTTP,
        .counted_as = VERDICT_NONE,
        .socket_counted_as = VERDICT_NONE,
        .is_client = is_client,
        .is_fresh = true};

    request_tracker_take(fake.tracker, &record.header, sizeof(record));
}

static void transfer(uint64_t connection, bool is_request, const char *text)
{
    size_t size_bytes = strlen(text);
    struct transfer_record *piece = malloc(sizeof(*piece) + size_bytes + 1);

    piece->header = (struct record){.mono_ns = fake.now_ns,
                                    .pid = TID,
                                    .tid = TID,
                                    .type = RECORD_TRANSFER,
                                    .detail = (uint32_t)size_bytes};
    piece->facts = fake.facts;
    piece->facts.connection = connection;
    piece->facts.size_bytes = (uint32_t)size_bytes;
    piece->facts.is_request = is_request;
    memcpy(piece->data, text, size_bytes + 1);
    request_tracker_take(fake.tracker, &piece->header, sizeof(*piece) + size_bytes);
    free(piece);
}

static void compute(unsigned ms, uint32_t stack)
{
    for (unsigned i = 0; i < ms; i++) {
        fake.now_ns += NS_PER_MS;
        request_history_add(fake.history, TID, fake.now_ns - 1,
                            &(struct request_stack){.stack = stack, .ns = NS_PER_MS});
    }
}

static void poll_for(unsigned ms)
{
    fake.now_ns += ms * NS_PER_MS;
    fake.facts.clocks.asleep_ns += ms * NS_PER_MS;
    fake.facts.clocks.idle_ns += ms * NS_PER_MS;
    fake.facts.polled_ns = fake.now_ns;
    fake.facts.polled = fake.facts.clocks;
}

static void a_loop_shares_its_time(void **state)
{
    (void)state;
    begin(NS_PER_MS, NULL);
    announce(1, false);
    announce(2, false);
    announce(3, true);
    transfer(1, true, "GET /waits HTTP/1.1\r\n\r\n");
    compute(2, 11);
    transfer(3, true, "GET /inner HTTP/1.1\r\n\r\n");
    poll_for(10);
    transfer(2, true, "GET /spins HTTP/1.1\r\n\r\n");
    compute(50, 22);
    transfer(2, false, OK);
    poll_for(30);
    transfer(3, false, OK);
    compute(3, 11);
    transfer(1, false, OK);

    assert_int_equal(fake.slow_count, 3);
    const struct request *spins = fake.slow[0], *inner = fake.slow[1], *waits = fake.slow[2];
    assert_int_equal(spins->parts_ns[REQUEST_CPU], 50 * NS_PER_MS);
    assert_int_equal(spins->call_count, 0);
    assert_int_equal(spins->stacks[0].stack, 22);
    assert_true(inner->is_call);
    assert_int_equal(waits->duration_ns, 95 * NS_PER_MS);
    assert_int_equal(waits->parts_ns[REQUEST_CPU], 5 * NS_PER_MS);
    assert_int_equal(waits->parts_ns[REQUEST_SHARED], 50 * NS_PER_MS);
    assert_int_equal(waits->parts_ns[REQUEST_ASLEEP], 40 * NS_PER_MS);
    assert_string_equal(waits->calls[0].label, "GET /inner");
    assert_int_equal(waits->stack_count, 1);
    assert_int_equal(waits->stacks[0].stack, 11);
    assert_int_equal(waits->stacks[0].ns, 5 * NS_PER_MS);
    end();
}

static void check_pair(void *context, const struct request *request)
{
    (void)context;
    assert_string_equal(request->label + strlen("GET /"), request->status);
}

static void send_or_lose(uint64_t *seed, bool is_request, unsigned number)
{
    char text[128];

    snprintf(text, sizeof(text),
             is_request ? "GET /%u HTTP/1.1\r\n\r\n" : "HTTP/1.1 %u X\r\nContent-Length: 0\r\n\r\n",
             400 + number % 200);
    fake.now_ns += NS_PER_US;
    if (seeded_below(seed, 50))
        transfer(1, is_request, text);
    else
        fake.facts.losses++;
}

/* Each response's status is its request's path. */
static void a_loss_never_shifts_the_pairs(void **state)
{
    (void)state;
    for (uint64_t round = 1; round <= 300; round++) {
        uint64_t seed = round, depth = 1 + round % 4;
        unsigned asked = 0, answered = 0;

        begin(UINT64_MAX, check_pair);
        announce(1, false);
        for (int burst = 0; burst < 20; burst++) {
            for (unsigned last = asked + 10; answered < last;) {
                bool asks = asked == answered ||
                            (asked < last && asked - answered < depth && seeded_below(&seed, 2));

                send_or_lose(&seed, asks, asks ? asked++ : answered++);
            }
            fake.now_ns += NS_PER_SEC;
        }

        const struct request_counts *counts = request_tracker_counts(fake.tracker);
        assert_true(counts->answered > 100 && counts->answered + counts->unpaired <= asked);
        assert_true(counts->drops[DROP_LOST] || fake.facts.losses < 2);
        end();
    }
}

static void labels_are_bounded(void **state)
{
    (void)state;
    struct request_sums *sums = request_sums_new(10);
    char label[32];
    size_t count;

    for (int i = 0; i < 100; i++) {
        snprintf(label, sizeof(label), "GET /%d", i);
        request_sums_add(sums, &(struct request){.label = label, .duration_ns = 5});
    }

    const struct request_sum *list = request_sums_list(sums, &count);
    assert_int_equal(count, 11);
    assert_string_equal(list[10].label, REQUEST_OTHER_LABEL);
    assert_int_equal(list[10].durations_ns.count, 90);
    request_sums_free(sums);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_shares_its_time),
        cmocka_unit_test(a_loss_never_shifts_the_pairs),
        cmocka_unit_test(labels_are_bounded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
