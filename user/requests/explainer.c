#include "requests/explainer.h"

#include <stdlib.h>

#include "bpf/waits/waits.h"
#include "waits/stack_ids.h"

struct request_explainer {
    struct stacks *stacks;
    struct request_history *history;
    struct stack_ids wakers;
};

struct request_explainer *request_explainer_new(void)
{
    struct request_explainer *explainer = calloc(1, sizeof(*explainer));

    if (!explainer)
        return NULL;
    explainer->history = request_history_new();
    if (explainer->history)
        return explainer;
    free(explainer);
    return NULL;
}

void request_explainer_free(struct request_explainer *explainer)
{
    if (!explainer)
        return;
    request_history_free(explainer->history);
    stack_ids_clear(&explainer->wakers);
    free(explainer);
}

void request_explainer_use_stacks(struct request_explainer *explainer, struct stacks *stacks)
{
    explainer->stacks = stacks;
    request_history_clear(explainer->history);
    stack_ids_clear(&explainer->wakers);
}

void request_explainer_take_stack(struct request_explainer *explainer,
                                  const struct named_stack *named)
{
    enum stack_purpose purpose = named->purpose;

    if (purpose != STACK_FOR_TICK && purpose != STACK_FOR_WAKER && purpose != STACK_FOR_CALL)
        return;

    uint32_t stack = stacks_add_stack(explainer->stacks, named->frames, named->frame_count);
    if (purpose == STACK_FOR_WAKER)
        stack_ids_add(&explainer->wakers, named->id, stack);
    else if (purpose == STACK_FOR_TICK)
        request_history_add(explainer->history, named->tid, named->mono_ns,
                            &(struct request_stack){.stack = stack, .ns = named->values[0]});
    else
        request_history_place_waits(explainer->history, named->tid, stack);
}

static struct request_waker waker_of(struct request_explainer *explainer, const struct sleep *sleep)
{
    static const enum request_waker_kind kinds[WAKER_KIND_COUNT] = {
        [WAKER_THREAD] = REQUEST_WAKER_THREAD,       [WAKER_TIMER] = REQUEST_WAKER_TIMER,
        [WAKER_DISK] = REQUEST_WAKER_DISK,           [WAKER_NETWORK] = REQUEST_WAKER_NETWORK,
        [WAKER_INTERRUPT] = REQUEST_WAKER_INTERRUPT, [WAKER_OUTSIDE] = REQUEST_WAKER_OUTSIDE,
    };
    struct request_waker waker = {.kind = kinds[sleep->waker_kind % WAKER_KIND_COUNT],
                                  .slept_ns = sleep->slept_ns};

    memcpy(waker.comm, sleep->waker_name, sizeof(waker.comm) - 1);
    if (waker.kind == REQUEST_WAKER_THREAD) {
        waker.pid = sleep->waker_pid;
        waker.tid = sleep->waker_tid;
        waker.stack = (uint32_t)stack_ids_find(&explainer->wakers, sleep->waker_stack);
    }
    return waker;
}

void request_explainer_take_sleep(struct request_explainer *explainer, const struct record *record)
{
    const struct sleep *hops = ((const struct sleep_record *)record)->hops;
    struct request_stack wait = {
        .kind = REQUEST_STACK_WAIT,
        /* No syscall returns after a page fault, to give it a stack. */
        .stack = hops[0].call_number < 0 ? 0 : HISTORY_STACK_TO_COME,
        .ns = hops[0].slept_ns,
        .waker_count = min_u64(record->detail, min_u64(WAIT_HOPS, REQUEST_MAX_WAKERS))};

    for (size_t i = 0; i < wait.waker_count; i++)
        wait.wakers[i] = waker_of(explainer, &hops[i]);
    request_history_add(explainer->history, record->tid, hops[0].ended_ns, &wait);
}

void request_explainer_explain(struct request_explainer *explainer, struct request *request,
                               const struct request_span *spans, size_t span_count)
{
    request_history_explain(explainer->history, request, spans, span_count);
}
