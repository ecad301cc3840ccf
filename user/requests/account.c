#include "requests/account.h"

#include <stdlib.h>

#include "core/array.h"
#include "requests/copy.h"

/* A shorter stretch is unlikely to have a sample. */
#define LEAST_SPAN_NS (50 * NS_PER_US)
#define MAX_SPANS 1024

/* Keeps the longer half or so. */
static void thin_spans(struct request_account *account)
{
    for (uint64_t least_ns = LEAST_SPAN_NS; account->span_count > MAX_SPANS / 2; least_ns *= 2) {
        size_t count = 0;

        for (size_t i = 0; i < account->span_count; i++)
            if (account->spans[i].to_ns - account->spans[i].from_ns >= least_ns)
                account->spans[count++] = account->spans[i];
        account->span_count = count;
    }
}

static void add_span(struct request_account *account, uint32_t tid, uint64_t from_ns,
                     uint64_t to_ns)
{
    struct request_span *last =
        account->span_count ? &account->spans[account->span_count - 1] : NULL;

    if (last && last->tid == tid && last->to_ns == from_ns) {
        last->to_ns = max_u64(to_ns, from_ns);
        return;
    }
    if (to_ns < from_ns + LEAST_SPAN_NS)
        return;
    if (last && account->span_count == MAX_SPANS)
        thin_spans(account);
    if (!ARRAY_RESERVE(account->spans, account->span_capacity, account->span_count + 1))
        account->spans[account->span_count++] = (struct request_span){from_ns, to_ns, tid};
}

/* Takes the rise of a clock out of what is left, so that the parts add up whatever it says. */
static uint64_t take(uint64_t *left_ns, uint64_t before_ns, uint64_t after_ns)
{
    uint64_t part_ns = min_u64(*left_ns, after_ns - min_u64(before_ns, after_ns));

    *left_ns -= part_ns;
    return part_ns;
}

static void advance(struct request_account *account, const struct request_moment *to, bool is_own)
{
    const struct request_clocks *before = &account->last.clocks, *after = &to->clocks;
    uint64_t *parts_ns = account->parts_ns;

    if (to->mono_ns <= account->last.mono_ns)
        return;

    uint64_t left_ns = to->mono_ns - account->last.mono_ns;
    if (is_own) {
        add_span(account, account->worker->tid, account->last.mono_ns, to->mono_ns);
        parts_ns[REQUEST_RUNQUEUE] += take(&left_ns, before->runqueue_ns, after->runqueue_ns);
        parts_ns[REQUEST_DISK] += take(&left_ns, before->disk_ns, after->disk_ns);
        parts_ns[REQUEST_ASLEEP] += take(&left_ns, before->asleep_ns, after->asleep_ns);
    } else {
        parts_ns[REQUEST_ASLEEP] += take(&left_ns, before->idle_ns, after->idle_ns);
    }
    parts_ns[is_own ? REQUEST_CPU : REQUEST_SHARED] += left_ns;
    account->last = *to;
}

static void leave_worker(struct request_account *account)
{
    if (!account->worker)
        return;
    if (account->worker->owners[account->role] == account)
        account->worker->owners[account->role] = NULL;
    LIST_REMOVE(account, link);
    account->worker = NULL;
}

void account_extend(struct request_account *account, uint64_t mono_ns)
{
    if (account->worker && account->worker->owners[account->role] == account)
        add_span(account, account->worker->tid, account->last.mono_ns, mono_ns);
}

/*
 * When one thread gave the request to another is not seen, so the time between has no parts. The
 * stacks of both are taken as the request's, unless they were serving others.
 */
static void move(struct request_account *account, struct request_worker *worker,
                 const struct request_moment *when)
{
    uint64_t since_ns = account->last.mono_ns, mono_ns = max_u64(since_ns, when->mono_ns);

    if (since_ns) {
        account->parts_ns[REQUEST_HANDED_OFF] += mono_ns - since_ns;
        account_extend(account, mono_ns);
        if (!worker->owners[account->role])
            add_span(account, worker->tid, max_u64(since_ns, worker->last_ns), mono_ns);
    }
    leave_worker(account);
    account->worker = worker;
    account->last = (struct request_moment){mono_ns, when->clocks};
    LIST_INSERT_HEAD(&worker->accounts[account->role], account, link);
}

static bool has_polled(const struct request_worker *worker, const struct request_touch *touch)
{
    return touch->polled.mono_ns > worker->last_ns && touch->polled.mono_ns <= touch->now.mono_ns;
}

/*
 * A loop that has polled since has left the last owner's work. If it then writes with no read
 * first, as after a timer, the work that led up to the write was the new owner's.
 */
static void change_owner(struct request_worker *worker, enum request_role role,
                         struct request_account *next, const struct request_touch *touch)
{
    const struct request_moment *end = has_polled(worker, touch) ? &touch->polled : &touch->now;
    struct request_account *owner = worker->owners[role];

    if (owner && owner != next)
        advance(owner, end, true);
    if (next && owner != next) {
        const struct request_moment *start =
            touch->is_write && next->last.mono_ns && next->last.mono_ns <= end->mono_ns
                ? end
                : &touch->now;

        if (next->worker == worker)
            advance(next, start, false);
        else
            move(next, worker, start);
    }
    worker->owners[role] = next;
    if (next)
        advance(next, &touch->now, true);
}

void account_touch(struct request_account *account, struct request_account *parent,
                   struct request_worker *worker, const struct request_touch *touch)
{
    bool is_served = account->role == REQUEST_SERVER;

    if (parent && parent->worker != worker)
        parent = NULL;
    change_owner(worker, REQUEST_SERVER, is_served ? account : parent, touch);
    change_owner(worker, REQUEST_CLIENT, is_served ? NULL : account, touch);
    worker->last_ns = max_u64(worker->last_ns, touch->now.mono_ns);
}

struct request_account *account_find_caller(const struct request_worker *worker,
                                            const struct request_touch *touch)
{
    struct request_account *first = LIST_FIRST(&worker->accounts[REQUEST_SERVER]);

    if (first && !LIST_NEXT(first, link))
        return first;
    return has_polled(worker, touch) ? NULL : worker->owners[REQUEST_SERVER];
}

static void remove_call(struct request_account *account, size_t index)
{
    free(account->calls[index]);
    memmove(&account->calls[index], &account->calls[index + 1],
            (--account->call_count - index) * sizeof(account->calls[0]));
}

void account_add_call(struct request_account *account, const struct request *call)
{
    account->all_calls++;
    account->all_calls_ns += call->duration_ns;
    if (account->call_count == REQUEST_MAX_CALLS) {
        size_t shortest = 0;

        for (size_t i = 1; i < account->call_count; i++)
            if (account->calls[i]->duration_ns < account->calls[shortest]->duration_ns)
                shortest = i;
        if (call->duration_ns <= account->calls[shortest]->duration_ns)
            return;
        remove_call(account, shortest);
    }
    if ((account->calls[account->call_count] = request_copy(call)))
        account->call_count++;
}

void account_forget(struct request_account *account, uint64_t before_ns)
{
    size_t old = 0;

    while (account->call_count && account->calls[0]->mono_ns < before_ns)
        remove_call(account, 0);
    while (old < account->span_count && account->spans[old].to_ns <= before_ns)
        old++;
    account->span_count -= old;
    if (old)
        memmove(account->spans, account->spans + old,
                account->span_count * sizeof(account->spans[0]));
}

void account_release(struct request_account *account)
{
    leave_worker(account);
    while (account->call_count)
        free(account->calls[--account->call_count]);
    free(account->spans);
}

void request_worker_release(struct request_worker *worker)
{
    for (int role = 0; role < REQUEST_ROLE_COUNT; role++)
        while (!LIST_EMPTY(&worker->accounts[role]))
            leave_worker(LIST_FIRST(&worker->accounts[role]));
}
