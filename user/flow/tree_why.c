#include "flow/tree_why.h"

#include <stdlib.h>

#define THREAD_SLEEPS 8

struct kept_sleep {
    struct sleep_record record;
    struct out file; /* that the first waker's own call was on, escaped; may be empty */
};

struct thread_waits {
    struct explanation_record latest;
    bool is_pending; /* `latest` is about the next entry or exit */
    struct out file; /* for the next sleep */
    /* Each is later and shorter than the one before, so a call's longest is the first within it. */
    struct kept_sleep *sleeps[THREAD_SLEEPS];
    size_t sleep_count;
};

struct thread_waits *thread_waits_new(void)
{
    struct thread_waits *waits = malloc(sizeof(*waits));

    if (waits)
        *waits = (struct thread_waits){.file = OUT_MEMORY};
    return waits;
}

void thread_waits_free(struct thread_waits *waits)
{
    if (!waits)
        return;
    out_free(&waits->file);
    for (size_t i = 0; i < THREAD_SLEEPS && waits->sleeps[i]; i++) {
        out_free(&waits->sleeps[i]->file);
        free(waits->sleeps[i]);
    }
    free(waits);
}

static void take_slept_in(struct thread_waits *waits, const struct call_entry *entry,
                          size_t size_bytes)
{
    struct items items = items_of(entry, size_bytes, sizeof(*entry), entry->item_bytes);
    const struct item *item = items_next(&items);
    struct descriptors descriptors = {0};

    if (item && item->op == CAPTURE_FILE)
        descriptors_learn(&descriptors, item);

    const struct descriptor *descriptor = descriptors_find(&descriptors, (int)entry->args[0]);
    waits->file.size_bytes = 0;
    if (descriptor)
        out_bytes(&waits->file, descriptor->label.data, descriptor->label.size_bytes);
    descriptors_clear(&descriptors);
}

static uint64_t slept_ns(const struct kept_sleep *sleep)
{
    return sleep->record.hops[0].slept_ns;
}

static bool take_sleep(struct thread_waits *waits, const struct sleep_record *record)
{
    size_t place = min_u64(waits->sleep_count, THREAD_SLEEPS - 1);

    while (place && slept_ns(waits->sleeps[place - 1]) <= record->hops[0].slept_ns)
        place--;

    struct kept_sleep *kept = waits->sleeps[place];
    if (!kept) {
        if (!(kept = waits->sleeps[place] = malloc(sizeof(*kept))))
            return false;
        kept->file = OUT_MEMORY;
    }
    waits->sleep_count = place + 1;
    kept->record = *record;
    kept->file.size_bytes = 0;
    if (waits->file.size_bytes)
        out_bytes(&kept->file, waits->file.data, waits->file.size_bytes);
    waits->file.size_bytes = 0;
    return true;
}

bool thread_waits_take(struct thread_waits *waits, const struct record *record, size_t size_bytes)
{
    const void *data = record;

    if (record->type == RECORD_SLEEP)
        return take_sleep(waits, data);
    if (record->type == RECORD_SLEPT_IN) {
        take_slept_in(waits, data, size_bytes);
    } else {
        waits->latest = *(const struct explanation_record *)data;
        waits->is_pending = true;
    }
    return true;
}

static void write_slept_in(struct out *out, const struct sleep *sleep, const struct out *file)
{
    if (sleep->call_number < 0)
        return;

    const struct syscall *call =
        syscall_at((unsigned)min_u64((uint64_t)sleep->call_number, CALL_UNKNOWN) +
                   (sleep->call_is_compat ? CALL_NUMBERS : 0));
    out_str(out, call->name);
    if (call->args[0] != A_FD && call->args[0] != A_SOCKET)
        return;
    out_char(out, '(');
    if (file && file->size_bytes)
        out_bytes(out, file->data, file->size_bytes);
    else
        out_i64(out, (int)sleep->call_argument);
    out_char(out, ')');
}

static void add_wakers(const struct explainer *explainer, const struct kept_sleep *kept,
                       struct explanation *explanation)
{
    explanation->waker_count = min_u64(kept->record.header.detail, WAIT_HOPS);
    for (size_t i = 0; i < explanation->waker_count; i++) {
        const struct sleep *sleep = &kept->record.hops[i];
        struct waker *waker = &explanation->wakers[i];

        waker->kind = sleep->waker_kind < WAKER_KIND_COUNT ? sleep->waker_kind : WAKER_INTERRUPT;
        waker->pid = sleep->waker_pid;
        waker->tid = sleep->waker_tid;
        memset(waker->name, 0, sizeof(waker->name));
        memcpy(waker->name, sleep->waker_name, strnlen(sleep->waker_name, WAKER_NAME_BYTES));
        waker->slept_ns = sleep->slept_ns;
        waker->is_lower_bound = sleep->began_earlier;
        if (sleep->waker_stack)
            explainer->stacks.write(explainer->stacks.context, sleep->waker_stack, &waker->stack);
        if (i)
            write_slept_in(&waker->slept_in, sleep, i == 1 ? &kept->file : NULL);
    }
}

static uint64_t growth_ns(uint64_t now_ns, uint64_t before_ns, uint64_t *left_ns)
{
    uint64_t part_ns = min_u64(now_ns - min_u64(now_ns, before_ns), *left_ns);

    *left_ns -= part_ns;
    return part_ns;
}

/* The sums are read just outside the call's stamps, so they are held to its duration. */
static struct wait_sums growth(const struct wait_sums *now, const struct wait_sums *before,
                               uint64_t duration_ns)
{
    struct wait_sums times;

    times.runqueue_ns = growth_ns(now->runqueue_ns, before->runqueue_ns, &duration_ns);
    times.disk_ns = growth_ns(now->disk_ns, before->disk_ns, &duration_ns);
    times.asleep_ns = growth_ns(now->asleep_ns, before->asleep_ns, &duration_ns);
    duration_ns = times.runqueue_ns;
    times.throttled_ns = growth_ns(now->throttled_ns, before->throttled_ns, &duration_ns);
    return times;
}

static void explain_time(const struct explainer *explainer, const struct thread_waits *waits,
                         bool has_record, const struct event *exit, struct explanation *explanation)
{
    const struct wait_sums *now = &waits->latest.sums;
    const struct wait_sums *before = exit->call->kind == KIND_FUNCTION ? &explanation->times
                                     : has_record                      ? &waits->latest.on_entry
                                                                       : now;

    explanation->times = growth(now, before, exit->duration_ns);
    explanation->has_times = true;

    uint64_t waited_ns = explanation->times.asleep_ns + explanation->times.disk_ns;
    for (size_t i = 0; waited_ns && i < waits->sleep_count; i++) {
        if (waits->sleeps[i]->record.hops[0].ended_ns > exit->mono_ns - exit->duration_ns) {
            add_wakers(explainer, waits->sleeps[i], explanation);
            explanation->wakers[0].slept_ns = min_u64(explanation->wakers[0].slept_ns, waited_ns);
            return;
        }
    }
}

/* Exits of functions that were skipped come between a record and the event that it is about. */
static bool claim_record(struct thread_waits *waits, uint32_t sequence, const struct event *event)
{
    if (!waits->is_pending || event->type == EVENT_IN_CALL || (event->flags & WAS_UNWOUND) ||
        !waits->latest.is_syscall != (event->call->kind == KIND_FUNCTION))
        return false;
    waits->is_pending = false;
    /* The event's own record may have been lost. */
    return waits->latest.header.detail ==
               (event->type == EVENT_ENTER ? EXPLAINS_ENTRY : EXPLAINS_EXIT) &&
           waits->latest.header.sequence + 1 == sequence;
}

bool explain_event(const struct explainer *explainer, struct thread_waits *waits, uint32_t sequence,
                   struct event *event)
{
    struct call *call = event->call;

    if (call->kind == KIND_BLOCK || event->type == EVENT_ABANDON)
        return true;

    struct explanation *explanation = call_explain(call);
    if (!explanation)
        return false;

    bool has_record = claim_record(waits, sequence, event);
    uint64_t stack = has_record ? waits->latest.stack : 0;
    if (event->type == EVENT_IN_CALL && call->kind == KIND_SYSCALL)
        stack = explainer->stacks.find_asleep(explainer->stacks.context, call->tid, call->start_ns);
    if (stack && !explanation->stack.size_bytes)
        explainer->stacks.write(explainer->stacks.context, stack, &explanation->stack);
    if (event->type == EVENT_ENTER)
        explanation->times = waits->latest.sums;
    if (event->type != EVENT_EXIT || !(event->flags & (HAS_DURATION | IS_LOWER_BOUND)))
        return true;
    /* With no entry to agree with, our own work can be left out. */
    if (has_record && call->is_entry_hidden && waits->latest.own_ns < event->duration_ns)
        event->duration_ns -= waits->latest.own_ns;
    /* A goroutine's time is not one thread's. */
    if (explainer->wants_times && !(call->kind == KIND_FUNCTION && call->point.goroutine))
        explain_time(explainer, waits, has_record, event, explanation);
    return true;
}
