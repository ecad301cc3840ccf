#include "flow/reorder.h"

#include <errno.h>
#include <stdlib.h>

#include "bpf/calls/calls.h"
#include "core/array.h"
#include "core/out.h"

/* In the queue, each of these is followed by its record, padded to 8 bytes. A gap has none. */
struct queued {
    uint64_t mono_ns, lost_count;
    uint32_t size_bytes, cpu;
};

struct insertion {
    uint64_t mono_ns, number;
    struct record *record; /* owned */
    size_t size_bytes;
};

struct reorder {
    struct merge_sink sink;
    bool delays, is_sorted;
    struct out queue;
    struct insertion *insertions; /* sorted latest first, so that the next is at the end */
    size_t insertion_count, insertion_capacity;
    uint64_t inserted_count, delivered_ns;
};

struct reorder *reorder_new(bool delays, const struct merge_sink *sink)
{
    struct reorder *reorder = malloc(sizeof(*reorder));

    if (reorder)
        *reorder = (struct reorder){.sink = *sink, .delays = delays, .queue = OUT_MEMORY};
    return reorder;
}

void reorder_free(struct reorder *reorder)
{
    if (!reorder)
        return;
    for (size_t i = 0; i < reorder->insertion_count; i++)
        free(reorder->insertions[i].record);
    free(reorder->insertions);
    out_free(&reorder->queue);
    free(reorder);
}

static int latest_first(const void *left, const void *right)
{
    const struct insertion *a = left, *b = right;

    return a->mono_ns != b->mono_ns ? compare_u64(b->mono_ns, a->mono_ns)
                                    : compare_u64(b->number, a->number);
}

static void deliver_insertions(struct reorder *reorder, uint64_t before_ns)
{
    if (!reorder->is_sorted)
        qsort(reorder->insertions, reorder->insertion_count, sizeof(*reorder->insertions),
              latest_first);
    reorder->is_sorted = true;
    while (reorder->insertion_count &&
           reorder->insertions[reorder->insertion_count - 1].mono_ns < before_ns) {
        struct insertion next = reorder->insertions[--reorder->insertion_count];

        next.record->mono_ns = reorder->delivered_ns = max_u64(next.mono_ns, reorder->delivered_ns);
        reorder->sink.record(reorder->sink.context, next.record, next.size_bytes);
        free(next.record);
    }
}

static void deliver(struct reorder *reorder, const struct queued *head, const struct record *record)
{
    if (reorder->insertion_count)
        deliver_insertions(reorder, head->mono_ns);
    reorder->delivered_ns = head->mono_ns;
    if (head->size_bytes)
        reorder->sink.record(reorder->sink.context, record, head->size_bytes);
    else
        reorder->sink.lost(reorder->sink.context, head->cpu, head->lost_count, head->mono_ns);
}

static int pass_on(struct reorder *reorder, const struct queued *head, const struct record *record)
{
    if (!reorder->delays) {
        deliver(reorder, head, record);
        return 0;
    }
    out_bytes(&reorder->queue, head, sizeof(*head));
    if (record)
        out_bytes(&reorder->queue, record, head->size_bytes);
    out_repeat(&reorder->queue, '\0', -head->size_bytes % 8);
    return reorder->queue.error;
}

int reorder_take(struct reorder *reorder, const struct record *record, size_t size_bytes)
{
    const struct call_entry *late = (const struct call_entry *)record;

    if (reorder->delays && record->type == RECORD_CALL_LATE && size_bytes >= sizeof(*late))
        return reorder_insert(reorder, record, size_bytes, late->entered_ns, late->entered_cpu);
    return pass_on(reorder, &(struct queued){record->mono_ns, .size_bytes = (uint32_t)size_bytes},
                   record);
}

int reorder_take_gap(struct reorder *reorder, unsigned cpu, uint64_t count, uint64_t mono_ns)
{
    return pass_on(reorder, &(struct queued){mono_ns, count, .cpu = cpu}, NULL);
}

int reorder_insert(struct reorder *reorder, const struct record *record, size_t size_bytes,
                   uint64_t mono_ns, unsigned cpu)
{
    struct record *copy = malloc(size_bytes);

    if (!copy || ARRAY_RESERVE(reorder->insertions, reorder->insertion_capacity,
                               reorder->insertion_count + 1)) {
        free(copy);
        return -ENOMEM;
    }
    memcpy(copy, record, size_bytes);
    copy->cpu = (__u16)cpu;
    reorder->insertions[reorder->insertion_count++] =
        (struct insertion){mono_ns, reorder->inserted_count++, copy, size_bytes};
    reorder->is_sorted = false;
    return 0;
}

void reorder_release(struct reorder *reorder, uint64_t horizon_ns)
{
    struct out *queue = &reorder->queue;
    size_t at = 0;

    while (!queue->error && at < queue->size_bytes) {
        const struct queued *head = (const struct queued *)(queue->data + at);

        if (head->mono_ns >= horizon_ns)
            break;
        deliver(reorder, head, (const struct record *)(head + 1));
        at += sizeof(*head) + head->size_bytes + -head->size_bytes % 8;
    }
    if (at) {
        queue->size_bytes -= at;
        memmove(queue->data, queue->data + at, queue->size_bytes);
    }
    if (reorder->insertion_count)
        deliver_insertions(reorder, horizon_ns);
}
