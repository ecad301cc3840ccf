/*
 * What is kept of each thread: the sums of its waits, and its recent long sleeps. A waker need not
 * be a target, so this covers every thread that is scheduled.
 */
#pragma once

#include "bpf/core/core.bpf.h"
#include "bpf/waits/waits.h"

#define REMEMBERED_SLEEPS 3
/* Waits for a disk that are no further apart, in one kind of call, are remembered as one. */
#define JOINED_GAP_NS 2000000

struct waiting_thread {
    struct wait_sums sums; /* complete whenever the thread itself reads them */
    u64 since_ns;          /* when it fell asleep or became runnable; 0 on a CPU */
    u64 throttled_before_ns;
    u64 unsent_disk_ns;
    u8 is_asleep, is_timed_for_quota;
    u8 is_watched;       /* for waits_config.only_watched; the user of this header sets it */
    u8 has_sent_sleep;   /* set with each RECORD_SLEEP, for that user to clear */
    u8 has_woken_target; /* so the stacks of its own wakers may be wanted */
    u8 sleep_count;
    /* Each is later and shorter than the one before, which no later and longer one could need. */
    struct sleep sleeps[REMEMBERED_SLEEPS];
};

/*
 * Not task storage: an interrupt may find that busy, the scheduler's locks forbid its allocation,
 * and a chain of wakers leads through other threads, some just dead. User space sizes it.
 */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, u64);
    __type(value, struct waiting_thread);
} waiting_threads SEC(".maps");

const volatile struct waits_config waits_config;
struct waits_state waits_state;
static const struct waiting_thread new_waiting_thread;

static __always_inline u64 waiting_key(struct task_struct *task)
{
    return task->start_time + ((u64)task->pid << 42);
}

static __always_inline struct waiting_thread *waiting_thread_find(struct task_struct *task)
{
    u64 key = waiting_key(task);

    return bpf_map_lookup_elem(&waiting_threads, &key);
}

/* Adds it if it is new. */
static __always_inline struct waiting_thread *waiting_thread_of(struct task_struct *task)
{
    u64 key = waiting_key(task);
    struct waiting_thread *thread = bpf_map_lookup_elem(&waiting_threads, &key);

    if (thread)
        return thread;
    bpf_map_update_elem(&waiting_threads, &key, &new_waiting_thread, BPF_NOEXIST);
    thread = bpf_map_lookup_elem(&waiting_threads, &key);
    if (!thread)
        atomic_add(&waits_state.untracked, 1);
    return thread;
}

/* `current` is the running task. */
static __always_inline void waits_read_sums(struct task_struct *current, struct wait_sums *sums)
{
    const struct waiting_thread *thread = waiting_thread_find(current);

    *sums = thread ? thread->sums : (struct wait_sums){0};
}

/* Not inlined, so that their branches are verified once. */
__noinline int waits_remember(struct waiting_thread *thread, const struct sleep *sleep)
{
    if (!thread || !sleep)
        return 0;

    u64 began_ns = sleep->began_ns, slept_ns = sleep->slept_ns, place = 0;
    bool began_earlier = sleep->began_earlier;
#pragma unroll
    for (u32 i = REMEMBERED_SLEEPS; i--;) {
        const struct sleep *older = &thread->sleeps[i];

        if (i + 1 == thread->sleep_count && sleep->is_disk && older->is_disk &&
            older->call_number == sleep->call_number &&
            older->call_argument == sleep->call_argument &&
            began_ns - older->ended_ns < JOINED_GAP_NS) {
            began_ns = older->began_ns;
            began_earlier = older->began_earlier;
            slept_ns += older->slept_ns;
        } else if (i < thread->sleep_count && older->slept_ns > slept_ns) {
            place = i + 1 < REMEMBERED_SLEEPS ? i + 1 : i;
            break;
        }
    }

    struct sleep *kept = &thread->sleeps[place];
    *kept = *sleep;
    kept->began_ns = began_ns;
    kept->slept_ns = slept_ns;
    kept->began_earlier = began_earlier;
    thread->sleep_count = place + 1;
    return 0;
}

/* Finds the sleep of `sleep`'s waker that covers most of it, and at least a fifth. */
__noinline int waits_find_cause(const struct sleep *sleep, struct sleep *cause)
{
    if (!sleep || !cause)
        return false;

    u64 key = sleep->waker_key, best_ns = sleep->slept_ns / 5;
    const struct waiting_thread *waker = key ? bpf_map_lookup_elem(&waiting_threads, &key) : NULL;
    const struct sleep *best = NULL;
    if (!waker)
        return false;
#pragma unroll
    for (u32 i = 0; i < REMEMBERED_SLEEPS; i++) {
        const struct sleep *other = &waker->sleeps[i];

        if (i >= waker->sleep_count || other->ended_ns > sleep->ended_ns ||
            other->ended_ns <= sleep->began_ns)
            continue;

        u64 shared_ns = other->ended_ns - sleep->began_ns;
        if (shared_ns > other->slept_ns)
            shared_ns = other->slept_ns;
        if (shared_ns > best_ns) {
            best_ns = shared_ns;
            best = other;
        }
    }
    return best && !bpf_probe_read_kernel(cause, sizeof(*cause), best);
}
