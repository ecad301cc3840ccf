/*
 * Time off the CPU. A wait is measured when it ends, and only then is it known whether it earns a
 * sample, so a context switch costs no more than some arithmetic.
 *
 * At that moment the thread's memory is not yet the current one. So the switch raises an interrupt
 * on its own CPU, by writing to a perf buffer that nobody reads. The interrupt comes as soon as the
 * switch is over, before the thread has returned to user space, and copies the stack.
 */
#pragma once

#include "bpf/stacks/stacks.bpf.h"
#include "bpf/stacksample/stacksample.h"
#include "bpf/waits/throttle.bpf.h"

const volatile struct wait_config wait_config;
struct wait_state wait_state;

/* A wait that has just ended on this CPU, and whose sample lacks only the user stack. */
struct ended_wait {
    u32 tid;
    u64 parts_ns[WAIT_PARTS];
    s64 kernel_bytes;
    u64 kernel[STACK_KERNEL_DEPTH];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct ended_wait);
} ended_waits SEC(".maps");

struct waiter {
    /* The switch writes the first and the scan the second: old arm64 has no atomic exchange. */
    volatile u64 since_ns; /* 0 on the CPU */
    volatile u64 reported_ns;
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
} self_interrupts SEC(".maps");

static __always_inline struct ended_wait *ended_wait(void)
{
    u32 zero = 0;

    return bpf_map_lookup_elem(&ended_waits, &zero);
}

static __always_inline struct waiter *waiter_of(struct task_struct *task)
{
    struct waiter *waiter = bpf_task_storage_get(&waiters, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (!waiter)
        atomic_add(&wait_state.skipped, 1);
    return waiter;
}

/* The field's size differs between kernels. */
static __always_inline bool is_on_cpu(struct task_struct *task)
{
    return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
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
        waiter->throttled_before_ns = cgroup_throttled_ns(task);
    }
    waiter->since_ns = now_ns;
}

static __always_inline void split_wait(struct task_struct *task, struct waiter *waiter,
                                       u64 since_ns, u64 now_ns, u64 *parts_ns)
{
    u64 woken_ns = waiter->woken_ns, held_ns = 0;

    if (woken_ns) {
        u64 total_ns = cgroup_throttled_ns(task);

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
    u64 period_ns = wait_config.period_ns, any_ns = 0;

#pragma unroll
    for (int part = 0; part < WAIT_PARTS; part++) {
        if (!(wait_config.parts & 1 << part)) {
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

static __always_inline u64 unreported_since(struct waiter *waiter, u64 since_ns)
{
    u64 reported_ns = waiter->reported_ns;

    return reported_ns > since_ns ? reported_ns : since_ns;
}

static __always_inline void end_wait(void *ctx, struct task_struct *task, struct ended_wait *cpu,
                                     u64 now_ns)
{
    struct waiter *waiter = waiter_of(task);

    if (!waiter)
        return;

    u64 since_ns = waiter->since_ns;
    waiter->since_ns = 0;
    if (!since_ns)
        return;
    since_ns = unreported_since(waiter, since_ns);
    if (since_ns >= now_ns)
        return;

    /* Without the switch nothing is known of the wait; without the wake-up, only its length. */
    bool saw_switch = waiter->switch_count == switch_count(task);
    if (!saw_switch || !waiter->woken_ns)
        atomic_add(&wait_state.skipped, 1);
    if (!saw_switch)
        return;
    split_wait(task, waiter, since_ns, now_ns, cpu->parts_ns);
    if (!weigh_wait(waiter, cpu->parts_ns))
        return;
    cpu->kernel_bytes = stack_config.wants_kernel
                            ? bpf_get_task_stack(task, cpu->kernel, sizeof(cpu->kernel), 0)
                            : 0;
    cpu->tid = task->pid;
    bpf_perf_event_output(ctx, &self_interrupts, BPF_F_CURRENT_CPU, &cpu->tid, sizeof(u32));
}

/* Attached before the switch, which relies on it. */
SEC("?" SELF_INTERRUPT_HOOK)
int wait_interrupt(void *ctx)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct ended_wait *cpu = ended_wait();

    if (!cpu || !cpu->tid || cpu->tid != (u32)task->pid)
        return 0;
    cpu->tid = 0;

    struct stack_record *stack = stack_begin(task, STACK_FOR_WAIT, RING_EVENT, 0);
    if (!stack)
        return 0;
    __builtin_memcpy(stack->values, cpu->parts_ns, sizeof(cpu->parts_ns));
    stack_set_kernel_depth(stack, cpu->kernel_bytes);
    bpf_probe_read_kernel(stack->kernel, sizeof(stack->kernel), cpu->kernel);
    ring_submit(stack);
    return 0;
}

SEC("?tp_btf/sched_wakeup")
int BPF_PROG(wait_wakeup, struct task_struct *task)
{
    struct waiter *waiter = is_target(task) ? bpf_task_storage_get(&waiters, task, 0, 0) : NULL;

    if (waiter && waiter->since_ns && !waiter->woken_ns) {
        waiter->throttled_before_ns = cgroup_throttled_ns(task);
        waiter->woken_ns = bpf_ktime_get_ns();
    }
    return 0;
}

SEC("?tp_btf/sched_wakeup_new")
int BPF_PROG(wait_new_task, struct task_struct *task)
{
    struct waiter *waiter = is_target(task) ? waiter_of(task) : NULL;

    if (waiter)
        begin_wait(task, waiter, TASK_RUNNING, bpf_ktime_get_ns());
    return 0;
}

SEC("?tp_btf/sched_switch")
int BPF_PROG(wait_switch, bool is_preempted, struct task_struct *previous, struct task_struct *next)
{
    bool leaves = is_target(previous), enters = is_target(next);

    if ((!leaves && !enters) || wait_state.end_ns)
        return 0;

    struct ended_wait *cpu = ended_wait();
    u64 now_ns = bpf_ktime_get_ns();
    u32 state = is_preempted ? TASK_RUNNING : previous->__state;
    if (!cpu)
        return 0;
    /* The interrupt never came, as on a CPU that has just come online. */
    if (cpu->tid) {
        cpu->tid = 0;
        atomic_add(&wait_state.unanswered, 1);
        ring_count_lost(RING_EVENT);
    }

    struct waiter *waiter = leaves && !(state & TASK_DEAD) ? waiter_of(previous) : NULL;
    if (waiter)
        begin_wait(previous, waiter, state, now_ns);
    if (enters)
        end_wait(ctx, next, cpu, now_ns);
    return 0;
}

/* Notes the threads that were already waiting, and reports the waits that last. */
SEC("?iter/task")
int wait_scan(struct bpf_iter__task *ctx)
{
    struct task_struct *task = ctx->task;
    u64 end_ns = wait_state.end_ns, parts_ns[WAIT_PARTS];

    if (!task || (is_on_cpu(task) && !end_ns) || task->exit_state || !is_target(task))
        return 0;

    struct waiter *waiter = waiter_of(task);
    if (!waiter)
        return 0;

    u64 now_ns = end_ns ? end_ns : bpf_ktime_get_ns(), began_ns = waiter->since_ns;
    if (!began_ns || waiter->switch_count != switch_count(task) || is_on_cpu(task)) {
        if (end_ns && began_ns)
            atomic_add(&wait_state.skipped, 1);
        else if (!is_on_cpu(task))
            begin_wait(task, waiter, task->__state, now_ns);
        return 0;
    }

    u64 since_ns = unreported_since(waiter, began_ns);
    if (since_ns >= now_ns || now_ns - since_ns < wait_state.scan_least_ns)
        return 0;
    /* If the thread woke just now, its switch may or may not have seen this. */
    waiter->reported_ns = now_ns;
    if (waiter->since_ns != began_ns) {
        atomic_add(&wait_state.skipped, 1);
        return 0;
    }
    split_wait(task, waiter, since_ns, now_ns, parts_ns);
    if (!weigh_wait(waiter, parts_ns))
        return 0;

    struct stack_record *stack = stack_describe_asleep(task, STACK_FOR_WAIT);
    stack->header.mono_ns = now_ns;
    __builtin_memcpy(stack->values, parts_ns, sizeof(parts_ns));
    stack_write_asleep(ctx->meta->seq, task, stack, waiter->was_scanned);
    waiter->was_scanned = true;
    return 0;
}
