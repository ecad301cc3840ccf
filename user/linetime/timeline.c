#include "linetime/timeline.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/array.h"
#include "core/util.h"
#include "linetime/blame.h"

#define MOST_STRING_BYTES (16 * MIB)
#define MOST_REASSIGNED 256

struct timeline {
    struct history history;
    struct table *serials; /* TID: the serial of the thread that has it now */
    uint64_t last_serial, writer;
    size_t segment_count, most_segments, trim_count, trim_string_bytes;

    /* The sum of the first part of a step that was too busy to keep whole. */
    uint64_t summed_begin_ns, summed_end_ns;
    struct causes summed;
};

struct timeline *timeline_new(size_t most_segments)
{
    struct timeline *timeline = calloc(1, sizeof(*timeline));

    if (!timeline)
        return NULL;
    timeline->trim_count = timeline->most_segments = most_segments;
    timeline->trim_string_bytes = MOST_STRING_BYTES;
    timeline->serials = table_new(sizeof(uint32_t), sizeof(uint64_t));
    timeline->history = (struct history){
        .threads = table_new(sizeof(uint64_t), sizeof(struct thread_history)),
        .leaders = table_new(sizeof(uint32_t), sizeof(uint64_t)),
        .strings = intern_new(),
    };
    if (timeline->serials && timeline->history.threads && timeline->history.leaders &&
        timeline->history.strings)
        return timeline;
    timeline_free(timeline);
    return NULL;
}

void timeline_free(struct timeline *timeline)
{
    if (!timeline)
        return;

    struct history *history = &timeline->history;
    for (struct table_cursor at = {0}; history->threads && table_next(history->threads, &at);)
        free(((struct thread_history *)at.value)->segments);
    table_free(history->threads);
    table_free(history->leaders);
    intern_free(history->strings);
    table_free(timeline->serials);
    free(timeline);
}

static struct thread_history *find_thread(const struct timeline *timeline, uint32_t tid)
{
    const uint64_t *serial = table_find(timeline->serials, &tid);

    return serial ? history_thread(&timeline->history, *serial) : NULL;
}

static struct thread_history *add_thread(struct timeline *timeline, uint32_t tid)
{
    uint64_t serial = ++timeline->last_serial, *slot = table_insert(timeline->serials, &tid);
    struct thread_history *thread = slot ? table_insert(timeline->history.threads, &serial) : NULL;

    if (thread) {
        *slot = serial;
        *thread = (struct thread_history){.serial = serial, .ended_ns = UINT64_MAX, .tid = tid};
    }
    return thread;
}

static struct thread_history *need_thread(struct timeline *timeline, uint32_t tid)
{
    struct thread_history *thread = find_thread(timeline, tid);

    return thread ? thread : add_thread(timeline, tid);
}

/* The thread's present state, which a gap since its start has made unknown. NULL if it has none. */
static struct thread_segment *last_segment(const struct timeline *timeline,
                                           struct thread_history *thread)
{
    struct thread_segment *last =
        thread && thread->count ? &thread->segments[thread->count - 1] : NULL;

    if (last && thread->gaps != timeline->history.gaps)
        *last = (struct thread_segment){.begin_ns = last->begin_ns, .kind = CAUSE_UNKNOWN};
    return last;
}

static void push(struct timeline *timeline, struct thread_history *thread,
                 struct thread_segment segment)
{
    const struct thread_segment *last = last_segment(timeline, thread);

    if (!thread || ARRAY_RESERVE(thread->segments, thread->capacity, thread->count + 1)) {
        timeline_gap(timeline);
        return;
    }
    if (last)
        segment.begin_ns = max_u64(segment.begin_ns, thread->segments[thread->count - 1].begin_ns);
    thread->segments[thread->count++] = segment;
    thread->gaps = timeline->history.gaps;
    timeline->segment_count++;
}

void timeline_identify(struct timeline *timeline, uint64_t now_ns,
                       const struct thread_identity *identity)
{
    const struct thread_history *creator = find_thread(timeline, identity->creator_tid);
    uint64_t creator_serial = creator ? creator->serial : 0;

    if (identity->creator_tid)
        timeline_end(timeline, now_ns, identity->tid);

    struct thread_history *thread = need_thread(timeline, identity->tid);
    if (!thread)
        return;
    thread->pid = identity->pid;
    thread->parent_pid = identity->parent_pid;
    snprintf(thread->comm, sizeof(thread->comm), "%s", identity->comm);
    if (identity->creator_tid)
        thread->creator = creator_serial;
    if (!thread->count && (identity->is_running || identity->creator_tid))
        push(timeline, thread,
             (struct thread_segment){now_ns,
                                     .kind = identity->is_running ? CAUSE_CPU : CAUSE_RUN_QUEUE});

    uint64_t *leader =
        identity->is_leader ? table_insert(timeline->history.leaders, &identity->pid) : NULL;
    if (leader)
        *leader = thread->serial;
    if (!timeline->writer)
        timeline->writer = thread->serial;
}

void timeline_change(struct timeline *timeline, uint64_t now_ns, uint32_t tid,
                     const struct thread_state *state)
{
    struct intern *strings = timeline->history.strings;
    struct thread_segment segment = {.begin_ns = now_ns, .kind = state->kind, .wait = state->wait};

    if (state->call)
        segment.name = intern_string(strings, state->call);
    if (state->object && *state->object)
        segment.object = intern_string(strings, state->object);
    push(timeline, need_thread(timeline, tid), segment);
}

void timeline_assume(struct timeline *timeline, uint64_t now_ns, uint32_t tid,
                     const struct thread_state *state)
{
    const struct thread_history *thread = find_thread(timeline, tid);

    if (thread && !thread->count)
        timeline_change(timeline, now_ns, tid, state);
}

static uint64_t cause_of_wait(const struct timeline *timeline, const struct thread_history *thread,
                              enum wait_kind wait, const struct thread_history *waker,
                              enum waker_activity activity)
{
    bool is_child = waker->pid && waker->parent_pid == thread->pid;
    bool has_exited = activity == WAKER_EXITING;

    if (is_child && (wait == WAIT_CHILD || (has_exited && wait != WAIT_TIMER))) {
        /* The last of a process's threads to go may have had nothing to do. */
        const struct thread_history *leader = history_leader(&timeline->history, waker->pid);

        return leader ? leader->serial : waker->serial;
    }
    if ((wait == WAIT_PIPE && (has_exited || activity == WAKER_IN_IO)) ||
        (wait == WAIT_FUTEX && (has_exited || activity == WAKER_IN_FUTEX)))
        return waker->serial;
    return 0;
}

/*
 * A shell that is woken by a job in the background goes back to waiting for its command. So the
 * waits for a child that came one after another all belong to the child that ended the last.
 */
static void reassign_child_waits(struct thread_history *thread, const struct thread_history *child)
{
    size_t first = thread->count - min_u64(thread->count, MOST_REASSIGNED);

    for (size_t i = thread->count; child && child->count && i-- > first;) {
        struct thread_segment *segment = &thread->segments[i];
        bool is_awake = segment->kind == CAUSE_CPU || segment->kind == CAUSE_RUN_QUEUE;

        if (segment->begin_ns < child->segments[0].begin_ns ||
            (!is_awake && segment->wait != WAIT_CHILD))
            break;
        if (!is_awake)
            segment->waker = child->serial;
    }
}

void timeline_wake(struct timeline *timeline, uint64_t now_ns, uint32_t tid, uint32_t waker_tid,
                   enum waker_activity activity)
{
    struct thread_history *thread = need_thread(timeline, tid);
    const struct thread_history *waker = find_thread(timeline, waker_tid);
    struct thread_segment *last = last_segment(timeline, thread);

    /* It was about to sleep, and now will not. */
    if (last && (last->kind == CAUSE_CPU || last->kind == CAUSE_RUN_QUEUE))
        return;
    if (last && last->kind == CAUSE_CALL && waker)
        last->waker = cause_of_wait(timeline, thread, last->wait, waker, activity);
    if (last && last->waker && last->wait == WAIT_CHILD)
        reassign_child_waits(thread, history_thread(&timeline->history, last->waker));
    push(timeline, thread, (struct thread_segment){now_ns, .kind = CAUSE_RUN_QUEUE});
}

void timeline_end(struct timeline *timeline, uint64_t now_ns, uint32_t tid)
{
    struct thread_history *thread = find_thread(timeline, tid);

    if (!thread)
        return;
    push(timeline, thread, (struct thread_segment){now_ns, .kind = CAUSE_UNKNOWN});
    thread->ended_ns = now_ns;
    table_remove(timeline->serials, &tid);
}

void timeline_write(struct timeline *timeline, uint64_t now_ns, uint32_t tid)
{
    struct thread_history *thread = need_thread(timeline, tid);
    const struct thread_segment *last = last_segment(timeline, thread);

    if (!last || last->kind != CAUSE_CPU)
        push(timeline, thread, (struct thread_segment){now_ns, .kind = CAUSE_CPU});
    if (thread)
        timeline->writer = thread->serial;
}

void timeline_gap(struct timeline *timeline)
{
    timeline->history.gaps++;
}

static uint32_t move_string(const struct intern *from, struct intern *to, uint32_t id)
{
    return id ? intern_string(to, intern_get(from, id, NULL)) : 0;
}

static void drop_segments(struct thread_history *thread, uint64_t before_ns)
{
    size_t first = history_segment_at(thread, before_ns);

    if (!first)
        return;
    thread->count -= first;
    memmove(thread->segments, thread->segments + first,
            thread->count * sizeof(struct thread_segment));

    struct thread_segment *smaller =
        reallocarray(thread->segments, thread->count, sizeof(*smaller));
    if (smaller) {
        thread->segments = smaller;
        thread->capacity = thread->count;
    }
}

static void forget_before(struct timeline *timeline, uint64_t before_ns)
{
    struct history *history = &timeline->history;
    struct intern *strings = intern_new();

    timeline->segment_count = 0;
    for (struct table_cursor at = {0}; table_next(history->threads, &at);) {
        struct thread_history *thread = at.value;
        uint64_t serial = thread->serial;

        if (thread->ended_ns <= before_ns && serial != timeline->writer) {
            if (history_leader(history, thread->pid) == thread)
                table_remove(history->leaders, &thread->pid);
            free(thread->segments);
            table_remove(history->threads, &serial);
            continue;
        }
        drop_segments(thread, before_ns);
        timeline->segment_count += thread->count;
        for (size_t i = 0; strings && i < thread->count; i++) {
            struct thread_segment *segment = &thread->segments[i];

            segment->name = move_string(history->strings, strings, segment->name);
            segment->object = move_string(history->strings, strings, segment->object);
        }
    }
    if (strings) {
        intern_free(history->strings);
        history->strings = strings;
    }
}

void timeline_trim(struct timeline *timeline, uint64_t step_begin_ns, uint64_t now_ns)
{
    struct history *history = &timeline->history;

    if (timeline->segment_count < timeline->trim_count &&
        intern_memory_bytes(history->strings) < timeline->trim_string_bytes)
        return;
    forget_before(timeline, step_begin_ns);
    if (now_ns > step_begin_ns &&
        (timeline->segment_count >= timeline->most_segments / 2 ||
         intern_memory_bytes(history->strings) >= MOST_STRING_BYTES / 2)) {
        struct causes causes;

        timeline_explain(timeline, step_begin_ns, now_ns, &causes);
        timeline->summed = causes;
        timeline->summed_begin_ns = step_begin_ns;
        timeline->summed_end_ns = now_ns;
        forget_before(timeline, now_ns);
    }
    /* What is left belongs to living threads, and there may be very many. */
    timeline->trim_count = max_u64(timeline->most_segments, 2 * timeline->segment_count);
    timeline->trim_string_bytes =
        max_u64(MOST_STRING_BYTES, 2 * intern_memory_bytes(history->strings));
}

void timeline_explain(struct timeline *timeline, uint64_t begin_ns, uint64_t end_ns,
                      struct causes *causes)
{
    bool was_summed = timeline->summed.count && timeline->summed_begin_ns == begin_ns &&
                      timeline->summed_end_ns <= end_ns;

    blame(&timeline->history, timeline->writer, was_summed ? timeline->summed_end_ns : begin_ns,
          end_ns, was_summed ? &timeline->summed : NULL, causes);
}

size_t timeline_segment_count(const struct timeline *timeline)
{
    return timeline->segment_count;
}
