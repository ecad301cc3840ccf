#include "linetime/blame.h"

#include <stdio.h>
#include <string.h>

#include "core/util.h"

#define MAX_DEPTH 64
/* Finding a child takes a pass over all threads, which a short wait does not repay. */
#define LEAST_GUESSED_NS (10 * NS_PER_MS)
/* A cause with less than this share of the step loses detail, and so joins its like. */
#define DETAILED_SHARE 20

struct blame_key {
    uint32_t kind, name, object, via_name, via_object;
    char comm[CAUSE_COMM_BYTES];
};

struct blame_sum {
    uint64_t duration_ns;
    uint32_t pid;
};

struct blame_walk {
    const struct history *history;
    struct table *tallies;
    uint32_t writer_pid;
};

/* A stretch of time, and how the walk came to it. */
struct span {
    uint64_t begin_ns, end_ns;
    const struct thread_segment *via;
    unsigned depth;
};

static void add(struct table *tallies, const struct blame_key *key, struct blame_sum part)
{
    struct blame_sum *tally = part.duration_ns ? table_insert(tallies, key) : NULL;

    if (!tally)
        return;
    tally->pid = !tally->duration_ns || tally->pid == part.pid ? part.pid : 0;
    tally->duration_ns += part.duration_ns;
}

static void charge(const struct blame_walk *walk, const struct thread_history *thread,
                   const struct thread_segment *segment, struct span span)
{
    struct blame_key key = {.kind = CAUSE_UNKNOWN};
    struct blame_sum part = {.duration_ns = span.end_ns - span.begin_ns};

    if (segment) {
        key = (struct blame_key){segment->kind, segment->name, segment->object, .comm = ""};
        if (thread->pid != walk->writer_pid) {
            memcpy(key.comm, thread->comm, strnlen(thread->comm, sizeof(key.comm) - 1));
            part.pid = thread->pid;
        }
    }
    if (span.via) {
        key.via_name = span.via->name;
        key.via_object = span.via->object;
    }
    add(walk->tallies, &key, part);
}

/* For a wait that no child has ended yet: the youngest that was alive when it was last seen. */
static const struct thread_history *guess_child(const struct history *history, uint32_t pid,
                                                struct span span)
{
    const struct thread_history *youngest = NULL;

    if (!pid || span.end_ns - span.begin_ns < LEAST_GUESSED_NS)
        return NULL;
    for (struct table_cursor at = {0}; table_next(history->leaders, &at);) {
        const struct thread_history *child = history_thread(history, *(uint64_t *)at.value);

        if (child && child->parent_pid == pid && child->ended_ns >= span.end_ns && child->count &&
            child->segments[0].begin_ns < span.end_ns &&
            (!youngest || child->serial > youngest->serial))
            youngest = child;
    }
    return youngest;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it. */
static void follow(const struct blame_walk *walk, const struct thread_history *thread,
                   struct span span);

static void follow_segment(const struct blame_walk *walk, const struct thread_history *thread,
                           size_t index, struct span span)
{
    const struct history *history = walk->history;
    const struct thread_segment *segment = &thread->segments[index];
    bool is_last = index + 1 == thread->count;

    if (is_last && thread->ended_ns != UINT64_MAX) {
        const struct thread_history *heir = history_leader(history, thread->pid);

        follow(walk, heir && heir != thread ? heir : history_leader(history, thread->parent_pid),
               span);
        return;
    }
    if (segment->kind == CAUSE_UNKNOWN || (is_last && thread->gaps != history->gaps)) {
        charge(walk, NULL, NULL, span);
        return;
    }

    const struct thread_history *cause =
        segment->waker ? history_thread(history, segment->waker) : NULL;
    if (!cause && segment->wait == WAIT_CHILD)
        cause = guess_child(history, thread->pid, span);
    if (!cause || span.depth >= MAX_DEPTH) {
        charge(walk, thread, segment, span);
        return;
    }
    if (!span.via && segment->wait != WAIT_CHILD)
        span.via = segment;
    follow(walk, cause, span);
}

static void follow(const struct blame_walk *walk, const struct thread_history *thread,
                   struct span span)
{
    if (!thread || span.depth++ > MAX_DEPTH) {
        charge(walk, NULL, NULL, span);
        return;
    }

    struct span part = span;
    part.end_ns = thread->count ? min_u64(thread->segments[0].begin_ns, span.end_ns) : span.end_ns;
    if (part.begin_ns < part.end_ns)
        follow(walk, history_thread(walk->history, thread->creator), part);
    for (size_t i = history_segment_at(thread, span.begin_ns); i < thread->count; i++) {
        part.begin_ns = max_u64(thread->segments[i].begin_ns, span.begin_ns);
        part.end_ns = i + 1 < thread->count ? min_u64(thread->segments[i + 1].begin_ns, span.end_ns)
                                            : span.end_ns;
        if (part.begin_ns >= span.end_ns)
            break;
        if (part.begin_ns < part.end_ns)
            follow_segment(walk, thread, i, part);
    }
}
/* NOLINTEND(misc-no-recursion) */

static void add_earlier(const struct blame_walk *walk, const struct causes *earlier)
{
    struct intern *strings = walk->history->strings;

    for (size_t i = 0; i < earlier->count; i++) {
        const struct cause *cause = &earlier->list[i];
        const char *texts[] = {cause->call.name, cause->call.object, cause->via.name,
                               cause->via.object};
        uint32_t ids[ARRAY_LEN(texts)];

        for (size_t j = 0; j < ARRAY_LEN(texts); j++)
            ids[j] = *texts[j] ? intern_string(strings, texts[j]) : 0;

        struct blame_key key = {cause->kind, ids[0], ids[1], ids[2], ids[3], ""};
        memcpy(key.comm, cause->comm, sizeof(key.comm));
        add(walk->tallies, &key, (struct blame_sum){cause->duration_ns, cause->pid});
    }
}

/* So that reads of a thousand files, or a thousand short commands, make one cause. */
static void merge_small(struct blame_walk *walk, uint64_t least_ns, bool drops_processes)
{
    struct table *merged = table_new(sizeof(struct blame_key), sizeof(struct blame_sum));

    if (!merged)
        return;
    for (struct table_cursor at = {0}; table_next(walk->tallies, &at);) {
        struct blame_key key = *(const struct blame_key *)at.key;
        struct blame_sum tally = *(struct blame_sum *)at.value;

        if (tally.duration_ns < least_ns) {
            key.object = key.via_object = 0;
            if (drops_processes) {
                key = (struct blame_key){.kind = key.kind, .name = key.name};
                tally.pid = 0;
            }
        }
        add(merged, &key, tally);
    }
    table_free(walk->tallies);
    walk->tallies = merged;
}

static void name_call(const struct intern *strings, struct cause_call *call, uint32_t name,
                      uint32_t object)
{
    snprintf(call->name, sizeof(call->name), "%s", (const char *)intern_get(strings, name, NULL));
    snprintf(call->object, sizeof(call->object), "%s",
             (const char *)intern_get(strings, object, NULL));
}

/* Keeps the largest, and leaves the last place free. */
static void rank(const struct blame_walk *walk, const struct blame_key *key,
                 const struct blame_sum *tally, struct causes *causes)
{
    size_t place = causes->count;

    for (; place && causes->list[place - 1].duration_ns < tally->duration_ns; place--)
        causes->list[place] = causes->list[place - 1];
    causes->count = min_u64(causes->count + 1, MAX_CAUSES - 1);

    struct cause *cause = &causes->list[place];
    cause->duration_ns = tally->duration_ns;
    cause->kind = key->kind;
    cause->pid = tally->pid;
    memcpy(cause->comm, key->comm, sizeof(cause->comm));
    name_call(walk->history->strings, &cause->call, key->name, key->object);
    name_call(walk->history->strings, &cause->via, key->via_name, key->via_object);
}

void blame(const struct history *history, uint64_t serial, uint64_t begin_ns, uint64_t end_ns,
           const struct causes *earlier, struct causes *causes)
{
    const struct thread_history *writer = history_thread(history, serial);
    struct blame_walk walk = {history,
                              table_new(sizeof(struct blame_key), sizeof(struct blame_sum)),
                              writer ? writer->pid : 0};
    uint64_t left_ns = end_ns - begin_ns;

    causes->count = 0;
    for (size_t i = 0; earlier && i < earlier->count; i++)
        left_ns += earlier->list[i].duration_ns;
    if (walk.tallies) {
        follow(&walk, writer, (struct span){.begin_ns = begin_ns, .end_ns = end_ns});
        if (earlier)
            add_earlier(&walk, earlier);
        merge_small(&walk, left_ns / DETAILED_SHARE, false);
        merge_small(&walk, left_ns / DETAILED_SHARE, true);
        for (struct table_cursor at = {0}; table_next(walk.tallies, &at);)
            if (((const struct blame_key *)at.key)->kind != CAUSE_OTHER)
                rank(&walk, at.key, at.value, causes);
        table_free(walk.tallies);
    }
    for (size_t i = 0; i < causes->count; i++)
        left_ns -= causes->list[i].duration_ns;
    if (left_ns)
        causes->list[causes->count++] = (struct cause){.duration_ns = left_ns, .kind = CAUSE_OTHER};
}
