/* What a request needs of bpf/waits: its thread's sums, and the stacks of its long sleeps. */
#pragma once

#include "bpf/requests/thread.bpf.h"
#include "bpf/waits/waits.bpf.h"

/*
 * A thread that has written some of a response is most likely idle, and a pool of idle threads can
 * sleep very often. Only this many such sleeps a second are explained.
 */
#define MOST_DOUBTFUL_SLEEPS 100
#define DOUBTFUL_PERIOD_NS 1000000000

__u64 request_doubtful_until_ns;
__u32 request_doubtful_sleeps;

/* The sums change only while the thread is off its CPU. */
static __always_inline void update_clocks(struct request_thread *thread)
{
    struct task_struct *task = bpf_get_current_task_btf();

    if (!waits_config.is_on || thread->switch_count == switch_count(task))
        return;
    thread->switch_count = switch_count(task);

    struct waiting_thread *waiting = waiting_thread_find(task);
    if (!waiting)
        return;
    thread->clocks.runqueue_ns = waiting->sums.runqueue_ns;
    thread->clocks.disk_ns = waiting->sums.disk_ns;
    thread->clocks.asleep_ns = waiting->sums.asleep_ns;
    thread->owes_stack |= waiting->has_sent_sleep;
    waiting->has_sent_sleep = false;
}

static __always_inline void watch_if_worthwhile(struct request_thread *thread, u64 now_ns)
{
    bool is_watched = !thread->may_be_done || request_doubtful_sleeps < MOST_DOUBTFUL_SLEEPS ||
                      now_ns > request_doubtful_until_ns;

    if (!waits_config.is_on || is_watched == thread->is_watched)
        return;

    struct waiting_thread *waiting = waiting_thread_of(bpf_get_current_task_btf());
    if (waiting)
        waiting->is_watched = thread->is_watched = is_watched;
}

/* As a syscall returns, the stack is still that of the sleeps in it. */
static __always_inline void send_sleepers_stack(struct request_thread *thread)
{
    update_clocks(thread);
    if (!thread->owes_stack)
        return;
    thread->owes_stack = false;
    stack_send_current(STACK_FOR_CALL);
    if (!thread->may_be_done)
        return;

    u64 now_ns = bpf_ktime_get_ns();
    if (now_ns > request_doubtful_until_ns) {
        request_doubtful_until_ns = now_ns + DOUBTFUL_PERIOD_NS;
        request_doubtful_sleeps = 0;
    }
    request_doubtful_sleeps++;
    watch_if_worthwhile(thread, now_ns);
}

/* For the requests that hang: their sleeps have not ended, and so are in no record. */
SEC("iter/task")
int requests_sleepers(struct bpf_iter__task *ctx)
{
    struct task_struct *task = ctx->task;
    const struct waiting_thread *waiting = task ? waiting_thread_find(task) : NULL;

    if (!waiting || !waiting->is_watched || !waiting->is_asleep || task->exit_state)
        return 0;

    u64 since_ns = waiting->since_ns, slept_ns = bpf_ktime_get_ns() - since_ns;
    if (!since_ns || slept_ns < waits_config.sleep_ns)
        return 0;

    struct stack_record *stack = stack_describe_asleep(task, STACK_FOR_CALL);
    stack->values[STILL_ASLEEP_VALUE] = slept_ns;
    stack_write_asleep(ctx->meta->seq, task, stack, false);
    return 0;
}
