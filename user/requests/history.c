#include "requests/history.h"

#include <errno.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/table.h"

struct history_entry {
    uint64_t mono_ns, ns;
    uint64_t previous; /* the number of its thread's entry before it, or 0 */
    uint32_t tid, stack;
};

struct history_wakers {
    struct request_waker list[REQUEST_MAX_WAKERS];
    size_t count;
};

/* Entries are numbered from 1. The last `most` of them are kept. */
struct history_ring {
    struct history_entry *entries;
    struct history_wakers *wakers; /* beside them, for waits */
    size_t entry_capacity, waker_capacity, most;
    uint64_t count;
    struct table *latest; /* TID -> the number of its last entry */
};

struct stack_key {
    uint32_t kind, stack;
};

struct stack_total {
    size_t index_plus_one;
    uint64_t longest_ns;
};

struct request_history {
    struct history_ring rings[REQUEST_STACK_KIND_COUNT];
    struct table *totals; /* struct stack_key -> struct stack_total */
    struct request_stack *stacks;
    size_t stack_count, stack_capacity;
};

struct request_history *request_history_new(void)
{
    struct request_history *history = calloc(1, sizeof(*history));

    if (!history)
        return NULL;
    history->rings[REQUEST_STACK_CPU].most = HISTORY_MAX_SAMPLES;
    history->rings[REQUEST_STACK_WAIT].most = HISTORY_MAX_WAITS;
    history->totals = table_new(sizeof(struct stack_key), sizeof(struct stack_total));

    bool is_whole = history->totals;
    for (int kind = 0; kind < REQUEST_STACK_KIND_COUNT; kind++) {
        history->rings[kind].latest = table_new(sizeof(uint32_t), sizeof(uint64_t));
        is_whole &= history->rings[kind].latest != NULL;
    }
    if (is_whole)
        return history;
    request_history_free(history);
    return NULL;
}

void request_history_free(struct request_history *history)
{
    if (!history)
        return;
    for (int kind = 0; kind < REQUEST_STACK_KIND_COUNT; kind++) {
        free(history->rings[kind].entries);
        free(history->rings[kind].wakers);
        table_free(history->rings[kind].latest);
    }
    table_free(history->totals);
    free(history->stacks);
    free(history);
}

void request_history_clear(struct request_history *history)
{
    for (int kind = 0; kind < REQUEST_STACK_KIND_COUNT; kind++) {
        history->rings[kind].count = 0;
        table_clear(history->rings[kind].latest);
    }
}

static uint64_t latest_of(const struct history_ring *ring, uint32_t tid)
{
    const uint64_t *latest = table_find(ring->latest, &tid);

    return latest ? *latest : 0;
}

int request_history_add(struct request_history *history, uint32_t tid, uint64_t mono_ns,
                        const struct request_stack *stack)
{
    struct history_ring *ring = &history->rings[stack->kind];
    bool is_wait = stack->kind == REQUEST_STACK_WAIT;
    size_t slot = ring->count % ring->most;

    if (ARRAY_RESERVE(ring->entries, ring->entry_capacity, slot + 1) ||
        (is_wait && ARRAY_RESERVE(ring->wakers, ring->waker_capacity, slot + 1)))
        return -ENOMEM;

    struct history_entry *entry = &ring->entries[slot];
    if (ring->count >= ring->most && latest_of(ring, entry->tid) == ring->count + 1 - ring->most)
        table_remove(ring->latest, &entry->tid);

    uint64_t *latest = table_insert(ring->latest, &tid);
    if (!latest)
        return -ENOMEM;
    *entry = (struct history_entry){mono_ns, stack->ns, *latest, tid, stack->stack};
    *latest = ++ring->count;
    if (is_wait) {
        memcpy(ring->wakers[slot].list, stack->wakers, sizeof(stack->wakers));
        ring->wakers[slot].count = stack->waker_count;
    }
    return 0;
}

void request_history_place_waits(struct request_history *history, uint32_t tid, uint32_t stack)
{
    struct history_ring *ring = &history->rings[REQUEST_STACK_WAIT];

    for (uint64_t number = latest_of(ring, tid); number && ring->count - number < ring->most;) {
        struct history_entry *entry = &ring->entries[(number - 1) % ring->most];

        if (entry->stack != HISTORY_STACK_TO_COME)
            break;
        entry->stack = stack;
        number = entry->previous;
    }
}

static void add_total(struct request_history *history, enum request_stack_kind kind, size_t slot,
                      uint64_t ns)
{
    const struct history_ring *ring = &history->rings[kind];
    uint32_t number = ring->entries[slot].stack;
    struct stack_key key = {kind, number == HISTORY_STACK_TO_COME ? 0 : number};

    if (ARRAY_RESERVE(history->stacks, history->stack_capacity, history->stack_count + 1))
        return;

    struct stack_total *total = table_insert(history->totals, &key);
    if (!total)
        return;
    if (!total->index_plus_one) {
        history->stacks[history->stack_count] =
            (struct request_stack){.kind = kind, .stack = key.stack};
        total->index_plus_one = ++history->stack_count;
    }

    struct request_stack *stack = &history->stacks[total->index_plus_one - 1];
    stack->ns += ns;
    if (kind == REQUEST_STACK_WAIT && ns > total->longest_ns) {
        total->longest_ns = ns;
        memcpy(stack->wakers, ring->wakers[slot].list, sizeof(stack->wakers));
        stack->waker_count = ring->wakers[slot].count;
    }
}

/* Walks back through the spans and each thread's entries together. */
static void gather(struct request_history *history, enum request_stack_kind kind,
                   const struct request *request, const struct request_span *spans, size_t count)
{
    const struct history_ring *ring = &history->rings[kind];
    uint64_t start_ns = request->mono_ns - request->duration_ns, number = 0;

    for (size_t i = count; i--;) {
        uint64_t from_ns = max_u64(spans[i].from_ns, start_ns), to_ns = spans[i].to_ns;

        if (i == count - 1 || spans[i].tid != spans[i + 1].tid)
            number = latest_of(ring, spans[i].tid);
        while (number && ring->count - number < ring->most) {
            size_t slot = (number - 1) % ring->most;
            const struct history_entry *entry = &ring->entries[slot];
            uint64_t began_ns = entry->mono_ns - min_u64(entry->ns, entry->mono_ns);

            if (entry->mono_ns <= from_ns)
                break;
            if (kind == REQUEST_STACK_CPU && entry->mono_ns <= to_ns)
                add_total(history, kind, slot, entry->ns);
            else if (kind == REQUEST_STACK_WAIT && max_u64(began_ns, from_ns) < to_ns)
                add_total(history, kind, slot,
                          min_u64(entry->mono_ns, to_ns) - max_u64(began_ns, from_ns));
            number = entry->previous;
        }
    }
}

/* A sample stands for a whole period, which can be more than the request had of the CPU. */
static void fit_samples(struct request_history *history, const struct request *request)
{
    uint64_t most_ns = request->parts_ns[REQUEST_CPU] + request->parts_ns[REQUEST_HANDED_OFF];
    uint64_t sampled_ns = 0;

    if (!most_ns)
        most_ns = request->duration_ns;
    for (size_t i = 0; i < history->stack_count; i++)
        sampled_ns += history->stacks[i].ns;
    for (size_t i = 0; sampled_ns > most_ns && i < history->stack_count; i++)
        history->stacks[i].ns =
            (uint64_t)((double)history->stacks[i].ns * (double)most_ns / (double)sampled_ns);
}

static int compare_heaviest_first(const void *left, const void *right)
{
    const struct request_stack *a = left, *b = right;

    return compare_u64(b->ns, a->ns) ?: compare_u64(a->stack, b->stack);
}

struct request_stack *request_history_explain(struct request_history *history,
                                              struct request *request,
                                              const struct request_span *spans, size_t span_count)
{
    for (size_t i = 0; i < history->stack_count; i++)
        table_remove(history->totals,
                     &(struct stack_key){history->stacks[i].kind, history->stacks[i].stack});
    history->stack_count = 0;
    gather(history, REQUEST_STACK_CPU, request, spans, span_count);
    fit_samples(history, request);
    gather(history, REQUEST_STACK_WAIT, request, spans, span_count);
    if (history->stack_count)
        qsort(history->stacks, history->stack_count, sizeof(history->stacks[0]),
              compare_heaviest_first);
    request->stacks = history->stacks;
    request->stack_count = min_u64(history->stack_count, REQUEST_MAX_STACKS);
    return history->stacks;
}
