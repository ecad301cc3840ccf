/*
 * The input is a protocol's number, and then transfers: a byte of flags, a length and the data.
 * They go through the whole tracker, on a served connection and on one of a client.
 */
#include <stdlib.h>

#include "requests/tracker.h"

enum {
    IS_REQUEST = 1 << 0,
    IS_CLIENT = 1 << 1,
    OTHER_THREAD = 1 << 2,
    FOLLOWS_GAP = 1 << 3,
    FOLLOWS_LOSS = 1 << 4,
    FOLLOWS_SLEEP = 1 << 5,
    IS_DISCONNECT = 1 << 6,
    IS_EXIT = 1 << 7,
};

static void check(void *context, const struct request *request, const struct request_span *spans,
                  size_t span_count)
{
    uint64_t sum_ns = 0;

    (void)context;
    for (int part = 0; part < REQUEST_PART_COUNT; part++)
        sum_ns += request->parts_ns[part];
    if (strlen(request->label) >= REQUEST_LABEL_BYTES || (sum_ns && sum_ns != request->duration_ns))
        abort();
    for (size_t i = 0; i < span_count; i++)
        if (spans[i].from_ns > spans[i].to_ns)
            abort();
}

static void announce(struct request_tracker *tracker, uint8_t verdict, bool is_client)
{
    struct connection_record record = {.header = {.pid = 1, .type = RECORD_CONNECTION},
                                       .connection = 1 + is_client,
                                       .verdict = verdict,
                                       .is_client = is_client,
                                       .is_fresh = true};

    request_tracker_take(tracker, &record.header, sizeof(record));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    if (!size_bytes)
        return 0;

    struct request_tracker *tracker = request_tracker_new(
        &(struct request_tracker_options){.text_bytes = data[0] & 0x40, .slow = check});
    struct transfer_facts facts = {.verdict = data[0] % REQUEST_PROTOCOL_COUNT};
    uint64_t now_ns = 0;

    announce(tracker, facts.verdict, false);
    announce(tracker, facts.verdict, true);
    for (size_t at = 1, length; at + 2 <= size_bytes; at += 2 + length) {
        uint8_t flags = data[at];

        length = min_u64(data[at + 1], size_bytes - at - 2);
        now_ns += flags & FOLLOWS_SLEEP ? NS_PER_SEC : NS_PER_MS;
        facts.clocks.asleep_ns += flags & FOLLOWS_SLEEP ? NS_PER_SEC / 2 : 0;
        facts.is_request = flags & IS_REQUEST;
        facts.is_client = !!(flags & IS_CLIENT);
        facts.connection = 1 + facts.is_client;
        facts.offset_bytes = facts.gap_bytes = flags & FOLLOWS_GAP ? 100 : 0;
        facts.size_bytes = facts.offset_bytes + (uint32_t)length;
        facts.losses += !!(flags & FOLLOWS_LOSS);

        struct transfer_record *piece = malloc(sizeof(*piece) + length);
        piece->header = (struct record){.mono_ns = now_ns,
                                        .pid = 1,
                                        .tid = flags & OTHER_THREAD ? 2 : 1,
                                        .type = flags & IS_EXIT         ? RECORD_REQUESTS_EXIT
                                                : flags & IS_DISCONNECT ? RECORD_DISCONNECT
                                                                        : RECORD_TRANSFER,
                                        .detail = (uint32_t)length};
        piece->facts = facts;
        memcpy(piece->data, data + at + 2, length);
        request_tracker_take(tracker, &piece->header, sizeof(*piece) + length);
        free(piece);
    }
    request_tracker_finish(tracker, now_ns);
    request_tracker_free(tracker);
    return 0;
}
