/*
 * Time off the CPU. A wait is measured when it ends, and only then is it known whether it earns a
 * sample, so a context switch costs no more than some arithmetic.
 *
 * At that moment the thread's memory is not yet the current one. So the switch raises an interrupt
 * on its own CPU, by writing to a perf buffer that nobody reads. The interrupt comes as soon as the
 * switch is over, before the thread has returned to user space, and copies the stack.
 */
#pragma once

#include "bpf/stacksample/copy.bpf.h"

#define MAX_GROUP_DEPTH 8

struct waiter {
    u64 since_ns; /* from when the wait is still to be reported; 0 on the CPU */
    u64 woken_ns; /* 0 until then */
    u64 throttled_before_ns;
    u64 switch_count; /* tells a wait whose start was missed from the one before it */
    u64 credit_ns[WAIT_PARTS];
    bool is_blocked, was_scanned, has_credit;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct waiter);
} waiters SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, u32);
    __type(value, u32);
} doorbells SEC(".maps");

/* The scan can be preempted, and only one runs at a time. */
struct sample_record scan_record;

static __always_inline struct waiter *waiter_of(struct task_struct *task)
{
    struct waiter *waiter = bpf_task_storage_get(&waiters, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (!waiter)
        __sync_fetch_and_add(&sample_state.skipped, 1);
    return waiter;
}

/* The field's size differs between kernels. */
static __always_inline bool is_on_cpu(struct task_struct *task)
{
    return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

/* How long the task's cgroup and those above it have been throttled, summed over the CPUs. */
static __always_inline u64 throttled_ns(struct task_struct *task)
{
    u64 total_ns = 0;

    if (!bpf_core_field_exists(((struct cfs_bandwidth *)0)->throttled_time))
        return 0;

    struct task_group *group = more_of(task)->sched_task_group;
    for (int depth = 0; depth < MAX_GROUP_DEPTH && group; depth++, group = group->parent)
        total_ns += group->cfs_bandwidth.throttled_time;
    return total_ns;
}

static __always_inline void begin_wait(struct task_struct *task, struct waiter *waiter, u32 state,
                                       u64 now_ns)
{
    waiter->is_blocked = state & TASK_UNINTERRUPTIBLE && !(state & (TASK_NOLOAD | TASK_FROZEN));
    waiter->was_scanned = false;
    waiter->switch_count = switch_count(task);
    waiter->woken_ns = 0;
    if (state == TASK_RUNNING) {
        waiter->woken_ns = now_ns;
        waiter->throttled_before_ns = throttled_ns(task);
    }
    waiter->since_ns = now_ns;
}

static __always_inline void split_wait(struct task_struct *task, struct waiter *waiter,
                                       u64 since_ns, u64 now_ns, u64 *parts_ns)
{
    u64 woken_ns = waiter->woken_ns, held_ns = 0;

    if (woken_ns) {
        u64 total_ns = throttled_ns(task);

        if (total_ns > waiter->throttled_before_ns)
            held_ns = total_ns - waiter->throttled_before_ns;
        waiter->throttled_before_ns = total_ns;
    }
    if (!woken_ns || woken_ns > now_ns)
        woken_ns = now_ns;
    if (woken_ns < since_ns)
        woken_ns = since_ns;
    if (held_ns > now_ns - woken_ns)
        held_ns = now_ns - woken_ns;
    parts_ns[WAIT_ASLEEP] = waiter->is_blocked ? 0 : woken_ns - since_ns;
    parts_ns[WAIT_BLOCKED] = waiter->is_blocked ? woken_ns - since_ns : 0;
    parts_ns[WAIT_RUNNABLE] = now_ns - woken_ns - held_ns;
    parts_ns[WAIT_THROTTLED] = held_ns;
}

/*
 * A part of a period or more keeps its length. Shorter ones add up, and the one that completes a
 * period stands for it, so each is picked in proportion to its length. Returns whether any is left.
 */
static __always_inline bool weigh_wait(struct waiter *waiter, u64 *parts_ns)
{
    u64 period_ns = sample_config.period_ns, any_ns = 0;

#pragma unroll
    for (int part = 0; part < WAIT_PARTS; part++) {
        if (!(sample_config.wait_parts & 1 << part)) {
            parts_ns[part] = 0;
            continue;
        }
        /* A random start gives a thread with less than a period of waits its fair chance. */
        if (!waiter->has_credit)
            waiter->credit_ns[part] = bpf_get_prandom_u32() * period_ns >> 32;
        if (parts_ns[part] < period_ns) {
            u64 credit_ns = waiter->credit_ns[part] + parts_ns[part];

            parts_ns[part] = credit_ns >= period_ns ? period_ns : 0;
            waiter->credit_ns[part] = credit_ns - parts_ns[part];
        }
        any_ns |= parts_ns[part];
    }
    waiter->has_credit = true;
    return any_ns;
}

static __always_inline void end_wait(void *ctx, struct task_struct *task, struct cpu_state *cpu,
                                     u64 now_ns)
{
    struct waiter *waiter = waiter_of(task);

    if (!waiter)
        return;

    u64 since_ns = __sync_lock_test_and_set(&waiter->since_ns, 0);
    if (!since_ns || since_ns >= now_ns)
        return;

    /* Without the switch nothing is known of the wait; without the wake-up, only its length. */
    bool saw_switch = waiter->switch_count == switch_count(task);
    if (!saw_switch || !waiter->woken_ns)
        __sync_fetch_and_add(&sample_state.skipped, 1);
    if (!saw_switch)
        return;
    split_wait(task, waiter, since_ns, now_ns, cpu->wait_ns);
    if (!weigh_wait(waiter, cpu->wait_ns))
        return;
    cpu->kernel_bytes = sample_config.wants_kernel
                            ? bpf_get_task_stack(task, cpu->kernel, sizeof(cpu->kernel), 0)
                            : 0;
    cpu->owed_tid = task->pid;
    bpf_perf_event_output(ctx, &doorbells, BPF_F_CURRENT_CPU, &cpu->owed_tid, sizeof(u32));
}

/* Attached before the switch, which relies on it. */
SEC(SELF_INTERRUPT_HOOK)
int wait_interrupt(void *ctx)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct cpu_state *cpu = this_cpu();

    if (!cpu || !cpu->owed_tid || cpu->owed_tid != (u32)task->pid)
        return 0;
    cpu->owed_tid = 0;

    struct sample_record *sample = begin_sample(task, cpu, false);
    if (!sample)
        return 0;
    __builtin_memcpy(sample->wait_ns, cpu->wait_ns, sizeof(sample->wait_ns));
    sample->kernel_depth = cpu->kernel_bytes > 0 ? (u64)cpu->kernel_bytes / sizeof(u64) : 0;
    bpf_probe_read_kernel(sample->kernel, sizeof(sample->kernel), cpu->kernel);
    ring_submit(sample);
    return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(wait_wakeup, struct task_struct *task)
{
    struct waiter *waiter = is_target(task) ? bpf_task_storage_get(&waiters, task, 0, 0) : NULL;

    if (waiter && waiter->since_ns && !waiter->woken_ns) {
        waiter->throttled_before_ns = throttled_ns(task);
        waiter->woken_ns = bpf_ktime_get_ns();
    }
    return 0;
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(wait_new_task, struct task_struct *task)
{
    struct waiter *waiter = is_target(task) ? waiter_of(task) : NULL;

    if (waiter)
        begin_wait(task, waiter, TASK_RUNNING, bpf_ktime_get_ns());
    return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(wait_switch, bool is_preempted, struct task_struct *previous, struct task_struct *next)
{
    bool leaves = is_target(previous), enters = is_target(next);

    if (!leaves && !enters)
        return 0;

    struct cpu_state *cpu = this_cpu();
    u64 now_ns = bpf_ktime_get_ns();
    u32 state = is_preempted ? TASK_RUNNING : previous->__state;
    if (!cpu)
        return 0;
    /* The interrupt never came, as on a CPU that has just come online. */
    if (cpu->owed_tid) {
        cpu->owed_tid = 0;
        __sync_fetch_and_add(&sample_state.unanswered, 1);
        ring_count_lost(RING_EVENT);
    }

    struct waiter *waiter = leaves && !(state & TASK_DEAD) ? waiter_of(previous) : NULL;
    if (waiter)
        begin_wait(previous, waiter, state, now_ns);
    if (enters)
        end_wait(ctx, next, cpu, now_ns);
    return 0;
}

static __always_inline void write_scan_record(struct seq_file *output, struct task_struct *task,
                                              struct waiter *waiter, u64 now_ns)
{
    struct sample_record *sample = &scan_record;
    u64 size_bytes = __builtin_offsetof(struct sample_record, stack_top);

    describe(task, sample);
    sample->header.mono_ns = now_ns;
    sample->is_repeat = waiter->was_scanned;
    waiter->was_scanned = true;
    if (!sample->is_repeat) {
        long kernel_bytes =
            sample_config.wants_kernel
                ? bpf_get_task_stack(task, sample->kernel, sizeof(sample->kernel), 0)
                : 0;

        sample->kernel_depth = kernel_bytes > 0 ? (u64)kernel_bytes / sizeof(u64) : 0;
        sample->user_stack = BPF_CORE_READ_BITFIELD_PROBED(more_of(task), in_execve)
                                 ? USER_NONE
                                 : user_stack_of(task);
        sample->stack_top = stack_top(task, USER_SP(user_registers(task)));
        size_bytes = sizeof(*sample);
    }
    sample->scan_bytes = size_bytes;
    if (bpf_seq_write(output, sample, size_bytes))
        ring_count_lost(RING_EVENT);
}

/* Notes the threads that were already waiting, and reports the waits that last. */
SEC("iter/task")
int wait_scan(struct bpf_iter__task *ctx)
{
    struct task_struct *task = ctx->task;

    if (!task || is_on_cpu(task) || task->exit_state || !is_target(task))
        return 0;

    struct waiter *waiter = waiter_of(task);
    if (!waiter)
        return 0;

    u64 since_ns = waiter->since_ns, now_ns = bpf_ktime_get_ns();
    if (!since_ns || waiter->switch_count != switch_count(task)) {
        if (!is_on_cpu(task))
            begin_wait(task, waiter, task->__state, now_ns);
        return 0;
    }
    /* The thread may wake meanwhile. Whoever changes `since_ns` reports the time up to then. */
    if (since_ns >= now_ns || now_ns - since_ns < sample_state.scan_least_ns ||
        __sync_val_compare_and_swap(&waiter->since_ns, since_ns, now_ns) != since_ns)
        return 0;
    split_wait(task, waiter, since_ns, now_ns, scan_record.wait_ns);
    if (weigh_wait(waiter, scan_record.wait_ns))
        write_scan_record(ctx->meta->seq, task, waiter, now_ns);
    return 0;
}
