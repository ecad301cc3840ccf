/*
 * Splits each thread's time by the scheduler's events, and sends the long sleeps of targets with
 * their wakers. Nothing is loaded unless waits_configure() in user/waits/programs.h is called.
 *
 * Before including this, an object may define WAITS_WANTS(sleep), to choose among the targets'
 * sleeps; and WAITS_ON_CAUSE(task, cause), which runs just before a RECORD_SLEEP of `task`, with
 * the sleep that the running thread was itself in meanwhile.
 */
#pragma once

#include "bpf/stacks/stacks.bpf.h"
#include "bpf/waits/context.bpf.h"
#include "bpf/waits/threads.bpf.h"
#include "bpf/waits/throttle.bpf.h"
#include "vmlinux/fs.h"

#ifndef WAITS_WANTS
#define WAITS_WANTS(sleep) true
#endif
#ifndef WAITS_ON_CAUSE
#define WAITS_ON_CAUSE(task, cause)
#endif

#define TASK_WAKING 0x0200
/* A bystander's shorter sleeps are not remembered, whatever the targets' are. */
#define LEAST_BYSTANDER_SLEEP_NS 100000
/* A wake-up this soon after a block request ended on its CPU is that request's. */
#define COMPLETION_NS 1000000

/* Too large for the program's stack. Interrupts are off while it is in use. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct sleep[WAIT_HOPS]);
} waits_chains SEC(".maps");

/* It may yet be the end of a chain, so its entry outlives it a little. */
static __always_inline void waits_note_death(struct waits_cpu *cpu, struct task_struct *task)
{
    u64 *key = &cpu->dead_keys[cpu->dead_count++ % WAITS_DEAD_THREADS];

    bpf_map_delete_elem(&waiting_threads, key);
    *key = waiting_key(task);
}

static __always_inline void waits_join_queue(struct waiting_thread *thread,
                                             struct task_struct *task, bool is_wanted)
{
    thread->is_timed_for_quota = is_wanted;
    if (is_wanted)
        thread->throttled_before_ns = cgroup_throttled_ns(task);
}

/* A wake-up that came while the thread was still leaving its CPU leaves all its wait to here. */
static __always_inline void waits_leave_queue(struct waiting_thread *thread,
                                              struct task_struct *task, u64 now_ns)
{
    u64 waited_ns = now_ns > thread->since_ns ? now_ns - thread->since_ns : 0;

    thread->since_ns = 0;
    thread->is_asleep = false;
    thread->sums.runqueue_ns += waited_ns;
    if (!thread->is_timed_for_quota)
        return;

    s64 held_ns = cgroup_throttled_ns(task) - thread->throttled_before_ns;
    if (held_ns > 0)
        thread->sums.throttled_ns += (u64)held_ns < waited_ns ? (u64)held_ns : waited_ns;
}

static __always_inline u32 waits_inode_of(struct task_struct *task, u32 fd)
{
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct file *file = NULL;

    if (fd >= BPF_CORE_READ(table, max_fds))
        return 0;
    bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
    return BPF_CORE_READ(file, f_inode, i_ino);
}

static __always_inline void waits_describe_call(struct sleep *sleep, struct task_struct *task)
{
    struct pt_regs *regs = user_registers(task);
    u64 args[6];

    sleep->call_number =
        task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING) ? -1 : arch_syscall_number(regs);
    sleep->call_is_compat = arch_in_compat_syscall(&task->thread_info);
    arch_syscall_args(regs, sleep->call_is_compat, args);
    sleep->call_argument = args[0];
    sleep->call_inode = waits_inode_of(task, args[0]);
}

/*
 * A journal's thread, or a worker that finishes a request, only passes the disk's answer on. Its
 * waiter is not marked as being in I/O, but is waiting for the disk all the same.
 */
static __always_inline bool waits_find_disk(struct sleep *sleep, const struct waits_cpu *cpu,
                                            struct task_struct *waker)
{
    const struct waiting_thread *helper =
        sleep->waker_kind == WAKER_THREAD ? waiting_thread_find(waker) : NULL;

    if (helper) {
        const struct sleep *last = &helper->sleeps[0];

        if (helper->sleep_count > 1)
            last = helper->sleep_count > 2 ? &helper->sleeps[2] : &helper->sleeps[1];
        if (last->is_disk && last->ended_ns > sleep->began_ns) {
            if (last->waker_kind == WAKER_DISK)
                __builtin_memcpy(sleep->waker_name, last->waker_name, WAKER_NAME_BYTES);
            return true;
        }
    }
    if (cpu->completed_ns < sleep->began_ns || sleep->ended_ns - cpu->completed_ns > COMPLETION_NS)
        return false;

    struct gendisk *disk = cpu->disk;
    bpf_core_read(sleep->waker_name, WAKER_NAME_BYTES, &disk->disk_name);
    return true;
}

/* `sleep` has its times, and `is_disk` as the sleeper's own flag has it. */
__noinline int waits_describe_waker(struct sleep *sleep, u32 is_uninterruptible)
{
    struct task_struct *waker = bpf_get_current_task_btf();
    const struct waits_cpu *cpu = waits_this_cpu();

    if (!sleep || !cpu)
        return 0;

    enum waker_kind kind = waits_context_kind(cpu);
    if (kind == WAKER_THREAD && !waker->pid)
        kind = WAKER_INTERRUPT;
    sleep->waker_kind = kind;
    if (is_uninterruptible &&
        (kind == WAKER_INTERRUPT || (kind == WAKER_THREAD && (waker->flags & PF_KTHREAD))) &&
        (waits_find_disk(sleep, cpu, waker) || sleep->is_disk)) {
        sleep->waker_kind = WAKER_DISK;
        sleep->is_disk = true;
    } else if (kind == WAKER_THREAD && (sleep->waker_pid = task_pid(waker))) {
        sleep->waker_tid = task_tid(waker);
        sleep->waker_key = waiting_key(waker);
        bpf_probe_read_kernel(sleep->waker_name, WAKER_NAME_BYTES, waker->comm);
    } else if (kind == WAKER_THREAD) {
        sleep->waker_kind = WAKER_OUTSIDE;
    }
    return 0;
}

static __always_inline void waits_send(struct waiting_thread *thread, struct task_struct *task,
                                       struct sleep *hops)
{
    struct waiting_thread *waker =
        hops[0].waker_key ? waiting_thread_find(bpf_get_current_task_btf()) : NULL;
    u32 count = 1;

    if (waker)
        waker->has_woken_target = true;
#pragma unroll
    for (u32 i = 1; i < WAIT_HOPS; i++, count++)
        if (!waits_find_cause(&hops[i - 1], &hops[i]))
            break;
    if (count > 1) {
        WAITS_ON_CAUSE(task, &hops[1]);
    }

    struct sleep_record *record = ring_reserve(RECORD_SLEEP, sizeof(*record), RING_NOTE);
    if (!record)
        return;
    record->header.pid = task_pid(task);
    record->header.tid = task_tid(task);
    record->header.detail = count;
    bpf_probe_read_kernel(record->hops, sizeof(record->hops), hops);
    ring_submit(record);
    thread->has_sent_sleep = true;
}

SEC("?tp_btf/sched_waking")
int BPF_PROG(waits_waking, struct task_struct *task)
{
    struct waiting_thread *thread = waiting_thread_find(task);
    bool began_earlier = !thread;

    if (began_earlier) {
        if (!waits_state.start_ns || BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) ||
            !(thread = waiting_thread_of(task)))
            return 0;
        thread->since_ns = waits_state.start_ns;
    } else if (!thread->is_asleep) {
        return 0;
    }

    u64 began_ns = thread->since_ns, now_ns = bpf_ktime_get_ns();
    u64 slept_ns = now_ns > began_ns ? now_ns - began_ns : 0;
    bool is_wanted = is_target(task);
    /* One that began before the trace may have been of any length. */
    u64 judged_ns = began_earlier && is_wanted ? ~0ULL : slept_ns;
    bool is_uninterruptible =
        (task->__state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;
    thread->is_asleep = false;
    thread->since_ns = now_ns;
    waits_join_queue(thread, task, is_wanted);
    if (!is_uninterruptible && (judged_ns < waits_config.sleep_ns ||
                                (!is_wanted && slept_ns < LEAST_BYSTANDER_SLEEP_NS))) {
        thread->sums.asleep_ns += slept_ns;
        return 0;
    }

    u32 first = 0;
    struct sleep *sleep = bpf_map_lookup_elem(&waits_chains, &first);
    if (!sleep)
        return 0;
    *sleep =
        (struct sleep){.began_ns = began_ns,
                       .ended_ns = now_ns,
                       .slept_ns = slept_ns,
                       .began_earlier = began_earlier,
                       .is_disk = is_uninterruptible && BPF_CORE_READ_BITFIELD(task, in_iowait)};
    waits_describe_waker(sleep, is_uninterruptible);
    waits_describe_call(sleep, task);
    *(sleep->is_disk ? &thread->sums.disk_ns : &thread->sums.asleep_ns) += slept_ns;

    is_wanted = is_wanted && !(task->flags & PF_EXITING) && WAITS_WANTS(sleep) &&
                (!waits_config.only_watched || thread->is_watched);
    if (sleep->waker_key && judged_ns >= waits_config.stack_ns &&
        (is_wanted || thread->has_woken_target))
        sleep->waker_stack = stack_send_current(STACK_FOR_WAKER);
    waits_remember(thread, sleep);
    if (!is_wanted)
        return 0;
    /* A call may wait for its disk many times, briefly. Those waits are sent once they add up. */
    if (sleep->is_disk && judged_ns < waits_config.sleep_ns) {
        judged_ns = sleep->slept_ns = thread->unsent_disk_ns += slept_ns;
        sleep->began_ns = now_ns - sleep->slept_ns;
        if (sleep->slept_ns >= waits_config.sleep_ns)
            thread->unsent_disk_ns = 0;
    }
    if (judged_ns >= waits_config.sleep_ns)
        waits_send(thread, task, sleep);
    return 0;
}

/* Attached last, so that no sleep is seen to begin whose end could be missed. */
SEC("?tp_btf/sched_switch")
int BPF_PROG(waits_switch, bool is_preempted, struct task_struct *previous,
             struct task_struct *next)
{
    struct waits_cpu *cpu = waits_this_cpu();
    u64 now_ns = bpf_ktime_get_ns();
    u32 state = is_preempted ? TASK_RUNNING : previous->__state & ~TASK_WAKING;
    struct waiting_thread *thread;

    if (!cpu)
        return 0;
    if (!waits_state.start_ns)
        waits_state.start_ns = now_ns;
    cpu->in_handler = cpu->in_timer = cpu->soft_interrupt = cpu->has_sent_packet = 0;
    if (state & TASK_DEAD) {
        waits_note_death(cpu, previous);
    } else if (previous->pid && (thread = waiting_thread_of(previous))) {
        waits_join_queue(thread, previous, state == TASK_RUNNING && is_target(previous));
        thread->since_ns = now_ns;
        barrier();
        thread->is_asleep = state != TASK_RUNNING;
    }
    if (next->pid && (thread = waiting_thread_find(next)) && thread->since_ns)
        waits_leave_queue(thread, next, now_ns);
    return 0;
}
