/*
 * A producer reserves, then stamps, then commits. So if the clock read T before we looked at a
 * ring, and all that the ring had reserved by then is committed, whatever it yields later is
 * stamped after T: T is that ring's horizon. A ring with an uncommitted record keeps its old
 * horizon. Records before the least horizon can be overtaken by nothing, and are delivered.
 *
 * Records stay in their ring until they are delivered, so memory is bounded by the rings' size.
 */
#include "core/merge.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/array.h"
#include "core/util.h"

/* Often enough to keep a producer supplied, seldom enough to leave it its cache line. */
#define RECORDS_PER_RELEASE 256
/* With many rings a round outgrows the caches, and the CPU's own prefetching loses track. */
#define SCAN_AHEAD_BYTES 1024
#define RECORDS_AHEAD 2
#define CACHE_LINE_BYTES 64
#define NO_RECORD_NS UINT64_MAX

struct pending {
    uint64_t mono_ns;
    uint64_t position;
    uint64_t keep_from; /* the least position of this record and of all that sort after it */
};

struct merge_source {
    struct ring ring;
    uint64_t scanned_to;
    uint64_t horizon_ns;
    struct pending *queue; /* sorted; [next, count) are still to be delivered */
    size_t next, count, capacity;
    size_t leaf; /* its place in this round's tournament */
};

/* The stamp is a copy, so that it alone decides nearly every comparison. */
struct merge_head {
    uint64_t mono_ns; /* NO_RECORD_NS once the source has nothing more to deliver */
    struct merge_source *source;
};

struct merge_loss {
    uint64_t reported, known, known_at_ns;
};

struct merge {
    struct merge_sink sink;
    struct merge_source *sources;
    size_t source_count;
    struct merge_head *tournament; /* place N has the earlier of places 2N and 2N + 1 */
    const struct ring_state *states;
    struct merge_loss *losses;
    size_t cpu_count;
    uint64_t next_gap_ns;
    uint64_t horizon_ns, last_ns;
    bool is_stalled;
    struct merge_counts counts;
};

struct merge *merge_new(const struct ring *rings, size_t ring_count,
                        const struct ring_state *states, size_t cpu_count,
                        const struct merge_sink *sink)
{
    struct merge *merge = calloc(1, sizeof(*merge));

    if (!merge)
        return NULL;
    merge->sources = calloc(ring_count, sizeof(*merge->sources));
    merge->tournament = calloc(2 * ring_count, sizeof(*merge->tournament));
    merge->losses = calloc(cpu_count, sizeof(*merge->losses));
    if (!merge->sources || !merge->tournament || !merge->losses) {
        merge_free(merge);
        return NULL;
    }
    for (size_t i = 0; i < ring_count; i++)
        merge->sources[i] =
            (struct merge_source){.ring = rings[i], .scanned_to = *rings[i].consumer_position};
    merge->source_count = ring_count;
    merge->states = states;
    merge->cpu_count = cpu_count;
    merge->sink = *sink;
    return merge;
}

void merge_free(struct merge *merge)
{
    if (!merge)
        return;
    for (size_t i = 0; i < merge->source_count; i++)
        free(merge->sources[i].queue);
    free(merge->sources);
    free(merge->tournament);
    free(merge->losses);
    free(merge);
}

static const struct record *record_of(const struct merge_source *source,
                                      const struct pending *pending)
{
    return ring_payload(&source->ring, pending->position);
}

static inline void prefetch(const struct merge_source *source, uint64_t position)
{
    const char *start = (const char *)ring_payload(&source->ring, position) - RING_HEADER_BYTES;

    __builtin_prefetch(start);
    __builtin_prefetch(start + CACHE_LINE_BYTES);
}

static inline bool precedes(const struct merge_source *a_source, const struct pending *a,
                            const struct merge_source *b_source, const struct pending *b)
{
    if (a->mono_ns != b->mono_ns)
        return a->mono_ns < b->mono_ns;
    return record_of(a_source, a)->sequence < record_of(b_source, b)->sequence;
}

/* An interrupt between reserve and stamp leaves a ring only nearly sorted, so this rarely loops. */
static int enqueue(struct merge_source *source, uint64_t position)
{
    const struct record *record = ring_payload(&source->ring, position);
    struct pending added = {record->mono_ns, position, position};
    size_t at = source->count;

    if (at == source->capacity && ARRAY_RESERVE(source->queue, source->capacity, at + 1))
        return -ENOMEM;
    for (; at > source->next && precedes(source, &added, source, &source->queue[at - 1]); at--) {
        source->queue[at] = source->queue[at - 1];
        added.keep_from = source->queue[at].keep_from;
    }
    source->queue[at] = added;
    source->count++;
    return 0;
}

static int scan(struct merge *merge, struct merge_source *source, uint64_t horizon_ns)
{
    uint64_t produced = ring_produced(&source->ring);

    if (source->next) {
        source->count -= source->next;
        memmove(source->queue, source->queue + source->next,
                source->count * sizeof(struct pending));
        source->next = 0;
    }
    while (source->scanned_to < produced) {
        uint32_t header = ring_header(&source->ring, source->scanned_to);

        if (source->scanned_to + SCAN_AHEAD_BYTES < produced)
            prefetch(source, source->scanned_to + SCAN_AHEAD_BYTES);
        if (header & RING_BUSY) {
            merge->is_stalled = true;
            return 0;
        }
        if (!(header & RING_DISCARDED) && ring_payload_bytes(header) >= sizeof(struct record) &&
            enqueue(source, source->scanned_to))
            return -ENOMEM;
        source->scanned_to += ring_footprint_bytes(header);
    }
    source->horizon_ns = max_u64(source->horizon_ns, horizon_ns);
    return 0;
}

static void release(const struct merge_source *source)
{
    uint64_t position =
        source->next < source->count ? source->queue[source->next].keep_from : source->scanned_to;

    if (position != *source->ring.consumer_position)
        ring_release(&source->ring, position);
}

static void report_loss(struct merge *merge, unsigned cpu, uint64_t count, uint64_t mono_ns)
{
    merge->losses[cpu].reported += count;
    merge->counts.lost += count;
    merge->last_ns = max_u64(merge->last_ns, mono_ns);
    if (merge->sink.lost)
        merge->sink.lost(merge->sink.context, cpu, count, merge->last_ns);
}

/* A gap is normally told by the CPU's next record. These two find the gaps that have none yet. */
static void read_losses(struct merge *merge)
{
    for (size_t cpu = 0; cpu < merge->cpu_count; cpu++) {
        struct merge_loss *loss = &merge->losses[cpu];

        loss->known = __atomic_load_n(&merge->states[cpu].lost, __ATOMIC_ACQUIRE);
        loss->known_at_ns = __atomic_load_n(&merge->states[cpu].last_lost_ns, __ATOMIC_RELAXED);
    }
    merge->next_gap_ns = 0;
}

static void report_gaps_before(struct merge *merge, uint64_t mono_ns)
{
    merge->next_gap_ns = UINT64_MAX;
    for (unsigned cpu = 0; cpu < merge->cpu_count; cpu++) {
        const struct merge_loss *loss = &merge->losses[cpu];

        if (loss->known <= loss->reported)
            continue;
        if (loss->known_at_ns < mono_ns)
            report_loss(merge, cpu, loss->known - loss->reported, loss->known_at_ns);
        else
            merge->next_gap_ns = min_u64(merge->next_gap_ns, loss->known_at_ns);
    }
}

static void deliver(struct merge *merge, struct merge_source *source)
{
    const struct pending *pending = &source->queue[source->next++];
    const struct record *record = record_of(source, pending);

    if (source->next + RECORDS_AHEAD < source->count) {
        prefetch(source, pending[RECORDS_AHEAD].position);
        __builtin_prefetch((const char *)pending + 2L * CACHE_LINE_BYTES);
    }
    if (pending->mono_ns > merge->next_gap_ns)
        report_gaps_before(merge, pending->mono_ns);
    if (record->cpu < merge->cpu_count) {
        int32_t gap =
            (int32_t)(record->lost_before - (uint32_t)merge->losses[record->cpu].reported);

        if (gap > 0)
            report_loss(merge, record->cpu, (uint64_t)gap, pending->mono_ns);
    }
    if (pending->mono_ns < merge->last_ns)
        merge->counts.late++;
    else
        merge->last_ns = pending->mono_ns;
    merge->counts.records++;
    if (merge->sink.record)
        merge->sink.record(merge->sink.context, record,
                           ring_payload_bytes(ring_header(&source->ring, pending->position)));
    if (source->next % RECORDS_PER_RELEASE == 0)
        release(source);
}

static bool is_ready(const struct merge *merge, const struct merge_source *source)
{
    return source->next < source->count && source->queue[source->next].mono_ns < merge->horizon_ns;
}

static struct merge_head head_of(const struct merge *merge, struct merge_source *source)
{
    return (struct merge_head){
        is_ready(merge, source) ? source->queue[source->next].mono_ns : NO_RECORD_NS, source};
}

static inline struct merge_head earlier_of(struct merge_head a, struct merge_head b)
{
    if (__builtin_expect(a.mono_ns == b.mono_ns, false))
        return a.mono_ns == NO_RECORD_NS || precedes(a.source, &a.source->queue[a.source->next],
                                                     b.source, &b.source->queue[b.source->next])
                   ? a
                   : b;

    /* Which is earlier cannot be predicted, so it is masked and not branched on. */
    uintptr_t takes_b = -(uintptr_t)(b.mono_ns < a.mono_ns), source = (uintptr_t)a.source;
    source ^= (source ^ (uintptr_t)b.source) & takes_b;
    return (struct merge_head){min_u64(a.mono_ns, b.mono_ns), (struct merge_source *)source};
}

/* Of the sources that have a record to deliver. Returns the winner. */
static struct merge_head begin_tournament(struct merge *merge)
{
    struct merge_head *places = merge->tournament;
    size_t count = 0;

    for (size_t i = 0; i < merge->source_count; i++)
        count += is_ready(merge, &merge->sources[i]);
    for (size_t i = 0, leaf = count; i < merge->source_count; i++) {
        if (is_ready(merge, &merge->sources[i])) {
            merge->sources[i].leaf = leaf;
            places[leaf++] = head_of(merge, &merge->sources[i]);
        }
    }
    for (size_t at = count; at-- > 1;)
        places[at] = earlier_of(places[2 * at], places[2 * at + 1]);
    return count ? places[1] : (struct merge_head){NO_RECORD_NS, NULL};
}

/* Unlike in a heap, the places to read do not depend on the comparisons, so the reads overlap. */
static struct merge_head play_again(struct merge *merge, struct merge_source *source)
{
    struct merge_head *places = merge->tournament, winner = head_of(merge, source);

    for (size_t at = source->leaf; at > 1; at /= 2) {
        places[at] = winner;
        winner = earlier_of(winner, places[at ^ 1]);
    }
    return winner;
}

static void deliver_to_horizon(struct merge *merge)
{
    for (struct merge_head first = begin_tournament(merge); first.mono_ns != NO_RECORD_NS;
         first = play_again(merge, first.source))
        deliver(merge, first.source);
    report_gaps_before(merge, merge->horizon_ns);
    for (size_t i = 0; i < merge->source_count; i++)
        release(&merge->sources[i]);
}

static int run_round(struct merge *merge, uint64_t horizon_ns, bool is_last)
{
    uint64_t least_ns = horizon_ns;

    merge->is_stalled = false;
    for (size_t i = 0; i < merge->source_count; i++) {
        if (scan(merge, &merge->sources[i], horizon_ns))
            return -ENOMEM;
        least_ns = min_u64(least_ns, merge->sources[i].horizon_ns);
    }
    merge->horizon_ns = is_last ? UINT64_MAX : max_u64(merge->horizon_ns, least_ns);
    read_losses(merge);
    if (merge->sink.round)
        merge->sink.round(merge->sink.context, merge->horizon_ns);
    deliver_to_horizon(merge);
    return 0;
}

int merge_round(struct merge *merge, uint64_t now_ns)
{
    return run_round(merge, now_ns - min_u64(now_ns, MERGE_MARGIN_NS), false);
}

int merge_finish(struct merge *merge)
{
    return run_round(merge, UINT64_MAX, true);
}

uint64_t merge_horizon_ns(const struct merge *merge)
{
    return merge->horizon_ns;
}

bool merge_is_stalled(const struct merge *merge)
{
    return merge->is_stalled;
}

struct merge_counts merge_counts(const struct merge *merge)
{
    struct merge_counts counts = merge->counts;

    for (size_t cpu = 0; cpu < merge->cpu_count; cpu++)
        counts.lost_notes += __atomic_load_n(&merge->states[cpu].lost_notes, __ATOMIC_RELAXED);
    return counts;
}
