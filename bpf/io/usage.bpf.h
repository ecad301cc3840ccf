/* What the recorder keeps beside stacks: the threads' counters, and out-of-memory kills. */
#pragma once

#include "bpf/io/readings.bpf.h"

#define IO_KILL_SIGNAL 9
#define IO_SENT_BY_KERNEL 1 /* SEND_SIG_PRIV, in place of a signal's details */

static __always_inline void io_task_sleeps(struct task_struct *task)
{
}

static __always_inline void io_process_exits(struct task_struct *task, const struct io_owner *owner)
{
}

struct io_killed {
    u64 task, tid; /* as the kernel knows it */
    struct io_owner victim;
    u64 resident_pages;
};

/*
 * The last target that the kernel killed from each CPU. mark_victim alone would not do: it also
 * marks processes that were exiting anyway, and on older kernels it gives only a number.
 */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct io_killed);
} io_last_killed SEC(".maps");

static __always_inline u64 io_argument_bits(const u64 *ctx, u32 index)
{
    u64 value = 0;

    bpf_probe_read_kernel(&value, sizeof(value), (const char *)ctx + index * sizeof(u64));
    return value;
}

SEC("?tp_btf/signal_generate")
int BPF_PROG(io_on_kill, int number, void *details, struct task_struct *task)
{
    if (number != IO_KILL_SIGNAL || io_argument_bits(ctx, 1) != IO_SENT_BY_KERNEL ||
        !is_target(task))
        return 0;

    struct io_killed *killed = bpf_map_lookup_elem(&io_last_killed, &(u32){0});
    if (killed) {
        killed->task = io_argument_bits(ctx, 2);
        killed->tid = task->pid;
        killed->resident_pages = io_resident_pages(task);
        io_describe(task, &killed->victim);
    }
    return 0;
}

/* It follows the signal under the victim's lock, and so on the same CPU. */
SEC("?tp_btf/mark_victim")
int io_on_victim(u64 *ctx)
{
    struct io_killed *killed = bpf_map_lookup_elem(&io_last_killed, &(u32){0});
    u64 victim = io_argument_bits(ctx, 0);

    if (!killed || !killed->task || (victim != killed->task && victim != killed->tid))
        return 0;
    killed->task = 0;

    struct oom_kill_record *record = ring_reserve(RECORD_OOM_KILL, sizeof(*record), RING_NOTE);
    if (record) {
        record->victim = killed->victim;
        record->resident_pages = killed->resident_pages;
        ring_submit(record);
    }
    return 0;
}
