/* Samples stacks on and off the CPU, and tells of the processes that come and go. */
#include "bpf/stacksample/copy.bpf.h"
#include "bpf/stacksample/waits.bpf.h"

#define LONGEST_REST_NS 5000000

/*
 * The kernel drops a tick that interrupts certain BPF work, and counts nothing. The event's own
 * clock shows the gap, which may have been a target's if a tick on either side of it was.
 */
static __always_inline void count_missed_ticks(void *ctx, struct cpu_state *cpu, bool hits_target)
{
    u64 period_ns = sample_config.period_ns;
    struct bpf_perf_event_value clock;

    if (bpf_perf_prog_read_value(ctx, &clock, sizeof(clock)))
        return;
    if (cpu->last_tick_ns && clock.counter > cpu->last_tick_ns &&
        (hits_target || cpu->last_tick_hit_target)) {
        u64 ticks = (clock.counter - cpu->last_tick_ns + period_ns / 4) / period_ns;

        if (ticks > 1)
            __sync_fetch_and_add(&sample_state.skipped, ticks - 1);
    }
    cpu->last_tick_ns = clock.counter;
    cpu->last_tick_hit_target = hits_target;
}

static __always_inline void sample_tick(void *ctx, struct task_struct *task, struct cpu_state *cpu)
{
    u64 innermost;

    /* The hang needs a lock that this CPU holds, which it cannot while in user space. */
    bool is_unsafe =
        sample_config.usercopy_can_hang && bpf_get_stack(ctx, &innermost, sizeof(innermost), 0);
    struct sample_record *sample = begin_sample(task, cpu, is_unsafe);
    if (!sample)
        return;

    long kernel_bytes = sample_config.wants_kernel
                            ? bpf_get_stack(ctx, sample->kernel, sizeof(sample->kernel), 0)
                            : 0;
    sample->kernel_depth = kernel_bytes > 0 ? (u64)kernel_bytes / sizeof(u64) : 0;
    __builtin_memset(sample->wait_ns, 0, sizeof(sample->wait_ns));
    ring_submit(sample);
}

SEC("perf_event")
int cpu_tick(void *ctx)
{
    struct task_struct *task = current_target();
    struct cpu_state *cpu = this_cpu();

    if (!cpu)
        return 0;
    count_missed_ticks(ctx, cpu, task);
    if (!task)
        return 0;

    /* If a sample takes most of a period, the target must still get to run. */
    u64 start_ns = bpf_ktime_get_ns();
    if (start_ns < cpu->rest_until_ns) {
        __sync_fetch_and_add(&sample_state.skipped, 1);
        return 0;
    }
    sample_tick(ctx, task, cpu);

    u64 end_ns = bpf_ktime_get_ns(), cost_ns = end_ns - start_ns;
    cpu->rest_until_ns = end_ns + (cost_ns < LONGEST_REST_NS ? cost_ns : LONGEST_REST_NS);
    return 0;
}

static __always_inline struct process_record *begin_note(u8 type, u32 size_bytes,
                                                         struct task_struct *task)
{
    struct process_record *note = ring_reserve(type, size_bytes, RING_NOTE);

    if (note) {
        note->header.pid = task_pid(task);
        note->header.tid = task_tid(task);
        identify(task, &note->identity);
    }
    return note;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(note_fork, struct task_struct *parent, struct task_struct *child)
{
    if (parent->tgid == child->tgid || !is_target(child))
        return 0;

    struct process_record *note = begin_note(STACK_FORK, sizeof(*note), parent);
    if (note) {
        note->header.detail = task_pid(child);
        note->child_start_ns = child->start_time;
        ring_submit(note);
    }
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(note_exec, struct task_struct *task)
{
    struct exec_record *note =
        is_target(task) ? (void *)begin_note(STACK_EXEC, sizeof(*note), task) : NULL;

    if (!note)
        return 0;

    u64 size_bytes = task->mm->arg_end - task->mm->arg_start;
    if (size_bytes > sizeof(note->cmdline))
        size_bytes = sizeof(note->cmdline);
    if (!bpf_probe_read_user(note->cmdline, size_bytes, (void *)task->mm->arg_start))
        note->process.header.detail = size_bytes;
    /* The program may be gone in milliseconds, and its mount namespace with it. */
    note->process.header.wakes_consumer = sample_config.wants_user;
    ring_submit(note);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(note_exit, struct task_struct *task)
{
    /* A process that has left the target cgroup must still be forgotten. */
    if (task->signal->live.counter ||
        (core_config.target_mode != TARGET_CGROUP && !is_target(task)))
        return 0;

    struct process_record *note = begin_note(STACK_EXIT, sizeof(*note), task);
    if (note)
        ring_submit(note);
    return 0;
}

char symbol_text[SAMPLE_SYMBOL_BYTES];

/* Attached to nothing: user space runs it, with an address as its argument. */
SEC("raw_tp")
int name_address(u64 *arguments)
{
    static const char format[] = "%pS";
    u64 address = arguments[0];

    if (bpf_snprintf(symbol_text, sizeof(symbol_text), format, &address, sizeof(address)) < 0)
        symbol_text[0] = '\0';
    return 0;
}
