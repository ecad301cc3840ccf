/* For -c --by process: CPU time, and I/O wait from a switch with in_iowait set to the wake-up. */
#pragma once

#include "bpf/calls/calls.bpf.h"
#include "bpf/flow/flow.h"

#define LONGEST_TICK_NS 10000000

/* Not task storage, which a wake-up from an interrupt may find busy. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16384);
    __type(key, u32);
    __type(value, u64);
} io_wait_starts SEC(".maps");

/* When the running target got this CPU. */
struct cpu_slice {
    u64 began_ns, runtime_before_ns;
    u32 tid;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct cpu_slice);
} cpu_slices SEC(".maps");

static __always_inline struct cpu_slice *this_slice(void)
{
    u32 key = 0;

    return bpf_map_lookup_elem(&cpu_slices, &key);
}

/* The kernel's own sum is up to a tick behind, which is all the time that a short process has. */
static __always_inline u64 cpu_time_ns(struct task_struct *current)
{
    const struct cpu_slice *slice = this_slice();
    u64 summed_ns = current->se.sum_exec_runtime;

    if (!slice || slice->tid != (u32)current->pid)
        return summed_ns;

    u64 timed_ns = slice->runtime_before_ns + bpf_ktime_get_ns() - slice->began_ns;
    return timed_ns - summed_ns < LONGEST_TICK_NS ? timed_ns : summed_ns;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(io_wait_begins, bool is_preempted, struct task_struct *task, struct task_struct *next)
{
    struct cpu_slice *slice = is_target(next) ? this_slice() : NULL;

    if (slice)
        *slice = (struct cpu_slice){bpf_ktime_get_ns(), next->se.sum_exec_runtime, next->pid};
    if (is_preempted || !is_target(task) || task->__state == TASK_RUNNING ||
        !BPF_CORE_READ_BITFIELD(task, in_iowait))
        return 0;

    u32 tid = task->pid;
    u64 now_ns = bpf_ktime_get_ns();
    if (bpf_map_update_elem(&io_wait_starts, &tid, &now_ns, BPF_ANY))
        ring_count_lost(RING_NOTE);
    return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(io_wait_ends, struct task_struct *task)
{
    u32 tid = task->pid;
    const u64 *start = is_target(task) ? bpf_map_lookup_elem(&io_wait_starts, &tid) : NULL;

    if (!start)
        return 0;

    u64 start_ns = *start;
    bpf_map_delete_elem(&io_wait_starts, &tid);
    /* A process closes its files after its exit has been reported. */
    if (!task->signal->live.counter)
        return 0;

    struct io_wait *wait = ring_reserve(RECORD_IO_WAIT, sizeof(*wait), RING_NOTE);
    if (wait) {
        wait->header.pid = task_pid(task);
        wait->header.tid = task_tid(task);
        wait->waited_ns = wait->header.mono_ns > start_ns ? wait->header.mono_ns - start_ns : 0;
        ring_submit(wait);
    }
    return 0;
}

SEC("iter/task")
int list_processes(struct bpf_iter__task *ctx)
{
    struct task_struct *task = ctx->task;

    if (task && task->pid == task->tgid && task->signal->live.counter && is_target(task))
        bpf_seq_write(ctx->meta->seq, &(u32){task_pid(task)}, sizeof(u32));
    return 0;
}
