/* A fast call's entry leaves the queue at its exit, so the queue holds little but open calls. */
#include "flow/holdback.h"

#include <stdlib.h>

struct held_event {
    struct held_event *previous, *next;
    struct event event;
    struct out text;
};

struct holdback {
    struct call_pool *pool;
    uint64_t least_ns;
    struct event_sink sink;
    struct held_event queue; /* the sentinel of a circular list */
    struct held_event *unused;
    size_t count;
    uint64_t hidden_count;
};

struct holdback *holdback_new(struct call_pool *pool, uint64_t least_ns, struct event_sink sink)
{
    struct holdback *holdback = malloc(sizeof(*holdback));

    if (holdback)
        *holdback =
            (struct holdback){.pool = pool,
                              .least_ns = least_ns,
                              .sink = sink,
                              .queue = {.previous = &holdback->queue, .next = &holdback->queue}};
    return holdback;
}

static void release_data(const struct event *event)
{
    if (event->type == EVENT_PLUGIN)
        event->plugin->release(event->data);
}

static void drop(struct holdback *holdback, struct held_event *held)
{
    held->previous->next = held->next;
    held->next->previous = held->previous;
    if (held->event.type == EVENT_ENTER)
        held->event.call->held = NULL;
    release_data(&held->event);
    call_release(holdback->pool, held->event.call);
    held->next = holdback->unused;
    holdback->unused = held;
    holdback->count--;
}

void holdback_free(struct holdback *holdback)
{
    if (!holdback)
        return;
    for (struct held_event *held = holdback->queue.next, *next; held != &holdback->queue;
         held = next) {
        next = held->next;
        drop(holdback, held);
    }
    while (holdback->unused) {
        struct held_event *held = holdback->unused;

        holdback->unused = held->next;
        out_free(&held->text);
        free(held);
    }
    free(holdback);
}

static bool must_wait(const struct holdback *holdback, const struct event *event, uint64_t now_ns)
{
    if (event->type != EVENT_ENTER || !event->call->is_open)
        return false;

    uint64_t age_ns = now_ns - min_u64(now_ns, event->mono_ns);
    return age_ns < holdback->least_ns ||
           (event->call->text.is_incomplete && age_ns < HOLDBACK_PATIENCE_NS);
}

static void release_oldest(struct holdback *holdback)
{
    holdback->sink.take(holdback->sink.context, &holdback->queue.next->event);
    drop(holdback, holdback->queue.next);
}

void holdback_advance(struct holdback *holdback, uint64_t now_ns)
{
    while (holdback->count && (holdback->count > HOLDBACK_MAX_EVENTS ||
                               !must_wait(holdback, &holdback->queue.next->event, now_ns)))
        release_oldest(holdback);
}

static bool hold(struct holdback *holdback, const struct event *event)
{
    struct held_event *held = holdback->unused;

    if (held)
        holdback->unused = held->next;
    else if ((held = malloc(sizeof(*held))))
        held->text = OUT_MEMORY;
    else
        return false;
    held->event = *event;
    if (event->text) {
        held->text.size_bytes = 0;
        out_bytes(&held->text, event->text, event->text_bytes);
        held->event.text = out_string(&held->text);
        held->event.text_bytes = held->text.error ? 0 : event->text_bytes;
    }
    call_retain(event->call);
    if (event->type == EVENT_ENTER)
        event->call->held = held;
    held->next = &holdback->queue;
    held->previous = holdback->queue.previous;
    held->previous->next = holdback->queue.previous = held;
    holdback->count++;
    return true;
}

/* An entry that has been printed keeps its exit, however fast. */
static bool hide_if_fast(struct holdback *holdback, const struct event *end)
{
    if (!end->call || !(end->flags & HAS_DURATION) || end->duration_ns >= holdback->least_ns ||
        !(end->call->held || (end->flags & (BEGAN_EARLIER | ENTRY_IS_HIDDEN))))
        return false;
    holdback->hidden_count += (end->type == EVENT_EXIT) + (end->call->held != NULL);
    if (end->call->held)
        drop(holdback, end->call->held);
    return true;
}

void holdback_take(void *context, const struct event *event)
{
    struct holdback *holdback = context;

    if ((holdback->least_ns && hide_if_fast(holdback, event)) ||
        ((holdback->count || must_wait(holdback, event, event->mono_ns)) &&
         hold(holdback, event))) {
        holdback_advance(holdback, event->mono_ns);
        return;
    }
    /* Even with no memory to hold it, it must not overtake. */
    while (holdback->count)
        release_oldest(holdback);
    holdback->sink.take(holdback->sink.context, event);
    release_data(event);
}

uint64_t holdback_hidden_count(const struct holdback *holdback)
{
    return holdback->hidden_count;
}
