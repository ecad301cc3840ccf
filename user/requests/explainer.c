#include "requests/explainer.h"

#include <stdlib.h>

#include "bpf/waits/waits.h"
#include "waits/stack_ids.h"

struct open_sleep {
    uint64_t mono_ns, slept_ns;
    uint32_t stack;
};

struct request_explainer {
    struct stacks *stacks;
    struct request_history *history;
    struct stack_ids wakers;
    struct table *sleepers; /* TID -> struct open_sleep, as the trace ends */
};

struct request_explainer *request_explainer_new(void)
{
    struct request_explainer *explainer = calloc(1, sizeof(*explainer));

    if (!explainer)
        return NULL;
    explainer->history = request_history_new();
    explainer->sleepers = table_new(sizeof(uint32_t), sizeof(struct open_sleep));
    if (explainer->history && explainer->sleepers)
        return explainer;
    request_explainer_free(explainer);
    return NULL;
}

void request_explainer_free(struct request_explainer *explainer)
{
    if (!explainer)
        return;
    request_history_free(explainer->history);
    stack_ids_clear(&explainer->wakers);
    table_free(explainer->sleepers);
    free(explainer);
}

void request_explainer_use_stacks(struct request_explainer *explainer, struct stacks *stacks)
{
    explainer->stacks = stacks;
    request_history_clear(explainer->history);
    stack_ids_clear(&explainer->wakers);
    table_clear(explainer->sleepers);
}

static void note_sleeper(struct request_explainer *explainer, const struct named_stack *named,
                         uint32_t stack)
{
    struct open_sleep *sleep = table_insert(explainer->sleepers, &named->tid);

    if (sleep)
        *sleep = (struct open_sleep){named->mono_ns, named->values[STILL_ASLEEP_VALUE], stack};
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
    else if (named->values[STILL_ASLEEP_VALUE])
        note_sleeper(explainer, named, stack);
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

    const struct open_sleep *open = table_find(explainer->sleepers, &record->tid);
    if (open && hops[0].ended_ns > open->mono_ns - open->slept_ns)
        table_remove(explainer->sleepers, &record->tid);
}

void request_explainer_finish(struct request_explainer *explainer)
{
    for (struct table_cursor at = {0}; table_next(explainer->sleepers, &at);) {
        const struct open_sleep *sleep = at.value;

        request_history_add(
            explainer->history, *(const uint32_t *)at.key, sleep->mono_ns,
            &(struct request_stack){REQUEST_STACK_WAIT, sleep->stack, .ns = sleep->slept_ns});
    }
}

static bool is_in_go_scheduler(const struct stacks *stacks, uint32_t stack)
{
    size_t count = 0;
    const uint32_t *frames = stack ? stacks_stack(stacks, stack, &count) : NULL;

    while (count--) {
        const struct frame *frame = stacks_frame(stacks, frames[count]);

        if (!strcmp(stacks_name(stacks, frame->function ?: frame->name), "runtime.schedule"))
            return true;
    }
    return false;
}

/* While a Go thread has nothing to run, the request's goroutine may be running on another. */
static void drop_idle_go_waits(const struct stacks *store, struct request *request,
                               struct request_stack *stacks)
{
    size_t kept = 0;

    for (size_t i = 0; i < request->stack_count; i++) {
        if (stacks[i].kind != REQUEST_STACK_WAIT || !is_in_go_scheduler(store, stacks[i].stack)) {
            stacks[kept++] = stacks[i];
            continue;
        }

        uint64_t idle_ns = min_u64(stacks[i].ns, request->parts_ns[REQUEST_ASLEEP]);
        request->parts_ns[REQUEST_ASLEEP] -= idle_ns;
        request->parts_ns[REQUEST_HANDED_OFF] += idle_ns;
    }
    request->stack_count = kept;
}

void request_explainer_explain(struct request_explainer *explainer, struct request *request,
                               const struct request_span *spans, size_t span_count)
{
    drop_idle_go_waits(explainer->stacks, request,
                       request_history_explain(explainer->history, request, spans, span_count));
}
