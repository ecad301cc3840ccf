/* Takes the stack of whatever a CPU's timer interrupts. */
#pragma once

#include "bpf/stacks/stacks.bpf.h"
#include "vmlinux/sched.h"

#define TICK_LONGEST_REST_NS 5000000

struct tick_state {
    u64 last_ns, rest_until_ns;
    u32 last_hit_target;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct tick_state);
} tick_states SEC(".maps");

/*
 * The kernel drops a tick that interrupts certain BPF work, and counts nothing. The event's own
 * clock shows the gap, which may have been a target's if a tick on either side of it was.
 */
static __always_inline void count_missed_ticks(void *ctx, struct tick_state *cpu, bool hits_target)
{
    u64 period_ns = stack_config.tick_period_ns;
    struct bpf_perf_event_value clock;

    if (bpf_perf_prog_read_value(ctx, &clock, sizeof(clock)))
        return;
    if (cpu->last_ns && clock.counter > cpu->last_ns && (hits_target || cpu->last_hit_target)) {
        u64 ticks = (clock.counter - cpu->last_ns + period_ns / 4) / period_ns;

        if (ticks > 1)
            atomic_add(&stack_state.skipped, ticks - 1);
    }
    cpu->last_ns = clock.counter;
    cpu->last_hit_target = hits_target;
}

/* Soft interrupts on an idle CPU run as its idle task. User space tells them from idleness. */
static __always_inline bool may_be_interrupt_work(void *ctx, struct task_struct *task)
{
    u64 innermost;

    if (task->tgid || !stack_config.wants_kernel || core_config.target_mode != TARGET_NAMESPACE ||
        !core_config.in_root_pid_namespace ||
        bpf_get_stack(ctx, &innermost, sizeof(innermost), 0) <= 0)
        return false;
    for (int i = 0; i < STACK_IDLE_ADDRESSES; i++)
        if (stack_state.idle_addresses[i] == innermost)
            return false;
    return true;
}

static __always_inline void send_tick(void *ctx, struct task_struct *task, u32 flags)
{
    u64 innermost;

    /* The hang needs a lock that this CPU holds, which it cannot while in user space. */
    bool is_unsafe =
        stack_config.usercopy_can_hang && bpf_get_stack(ctx, &innermost, sizeof(innermost), 0);
    struct stack_record *stack =
        stack_begin(task, STACK_FOR_TICK, RING_EVENT, flags | (is_unsafe ? STACK_IS_UNSAFE : 0));
    if (!stack)
        return;
    stack_add_kernel(ctx, stack);
    stack->values[0] = stack_config.tick_period_ns;
    /* The idle tasks of all CPUs are one process, "swapper". */
    if (!task->tgid) {
        stack->identity.start_ns = 1;
        stack->identity.comm[sizeof("swapper") - 1] = '\0';
        stack->thread_name[sizeof("swapper") - 1] = '\0';
    }
    ring_submit(stack);
}

static __always_inline int take_tick(void *ctx, u32 flags)
{
    struct task_struct *task = bpf_get_current_task_btf();
    u32 zero = 0;
    struct tick_state *cpu = bpf_map_lookup_elem(&tick_states, &zero);
    bool hits_target = is_target(task);

    if (!cpu)
        return 0;
    count_missed_ticks(ctx, cpu, hits_target);
    if (!hits_target && !may_be_interrupt_work(ctx, task))
        return 0;

    /* If a sample takes most of a period, the target must still get to run. */
    u64 start_ns = bpf_ktime_get_ns();
    if (start_ns < cpu->rest_until_ns) {
        atomic_add(&stack_state.skipped, 1);
        return 0;
    }
    send_tick(ctx, task, flags);

    u64 end_ns = bpf_ktime_get_ns(), cost_ns = end_ns - start_ns;
    cpu->rest_until_ns = end_ns + (cost_ns < TICK_LONGEST_REST_NS ? cost_ns : TICK_LONGEST_REST_NS);
    return 0;
}

SEC("?perf_event")
int stack_tick(void *ctx)
{
    return take_tick(ctx, 0);
}

/* The verifier takes milliseconds over the runtimes' code, even where it cannot run. */
SEC("?perf_event")
int stack_tick_native(void *ctx)
{
    return take_tick(ctx, STACK_IS_NATIVE);
}
