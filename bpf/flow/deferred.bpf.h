/*
 * With --min, -Z or -c most calls are never printed, so nothing is sent until the exit shows that
 * one will be. The rest are counted, and for -c summed. A scan finds the calls that do not return.
 */
#pragma once

#include "bpf/calls/calls.bpf.h"

#define MAX_CALL_SUMS 16384
/* As in core/histogram.c. */
#define BUCKET_STEP_BITS 5
/* Keeps a scan from reporting a call whose exit has just found it fast. */
#define SCAN_MARGIN_NS 50000

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct unsent_calls);
} unsent_calls SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, MAX_CALL_SUMS);
    __type(key, struct call_sum_key);
    __type(value, struct call_sum);
} call_sums SEC(".maps");

__u32 call_scan; /* an enum call_scan */

static __always_inline struct unsent_calls *this_cpus_unsent(void)
{
    u32 first = 0;

    return bpf_map_lookup_elem(&unsent_calls, &first);
}

static __always_inline u32 bucket_of(u64 value)
{
    u64 shift = 0;

    /* Without branches, which the verifier would follow one by one. */
#pragma unroll
    for (int bits = 32; bits; bits /= 2)
        shift += (-(value >> shift >> (bits + BUCKET_STEP_BITS)) >> 63) * bits;
    return (shift << BUCKET_STEP_BITS) + (value >> shift);
}

/* False if there was no room, and then the call is sent. */
__noinline int sum_call(u32 index, u64 duration_ns, u32 has_failed)
{
    if (!calls_config.deferral.wants_sums)
        return false;

    struct call_sum_key key = {index, bucket_of(duration_ns)};
    struct call_sum *sum = bpf_map_lookup_elem(&call_sums, &key);
    if (!sum) {
        bpf_map_update_elem(&call_sums, &key, &(struct call_sum){0}, BPF_NOEXIST);
        sum = bpf_map_lookup_elem(&call_sums, &key);
        if (!sum)
            return false;
    }
    sum->count++;
    sum->errors += has_failed;
    sum->total_ns += duration_ns;
    if (duration_ns > sum->most_ns)
        sum->most_ns = duration_ns;
    return true;
}

static __always_inline void defer_entry(struct traced_thread *thread)
{
    struct unsent_calls *unsent = this_cpus_unsent();
    u64 now_ns = bpf_ktime_get_ns();

    if (unsent)
        unsent->on_entry++;
    thread->is_deferred = true;
    thread->must_send = false;
    thread->entered_cpu = bpf_get_smp_processor_id();
    thread->last_ns = now_ns > thread->last_ns ? now_ns : thread->last_ns + 1;
    /* Last, because a scan goes by it. */
    barrier();
    thread->entered_ns = thread->last_ns;
}

/* Ends a deferred call, unless it has to be sent. */
static __always_inline bool settle_deferred(struct traced_thread *thread, bool has_failed)
{
    const volatile struct call_deferral *deferral = &calls_config.deferral;
    struct unsent_calls *unsent = this_cpus_unsent();
    u64 entered_ns = thread->entered_ns;

    if (!unsent)
        return false;
    if (has_failed || !deferral->wants_failures_only) {
        s64 duration_ns = bpf_ktime_get_ns() - entered_ns;

        if (duration_ns < 0)
            duration_ns = 0;
        if ((u64)duration_ns >= deferral->send_ns || thread->must_send ||
            thread->found_ns == entered_ns ||
            (deferral->wants_sums && (u64)duration_ns >= deferral->sum_ns &&
             !sum_call(thread->index, duration_ns, has_failed))) {
            unsent->on_exit -= thread->found_ns != entered_ns;
            return false;
        }
    }
    thread->entered_ns = 0;
    unsent->on_exit++;
    return true;
}

/* A request hangs under the call that made it, so that call is sent however fast it is. */
SEC("tp_btf/block_getrq")
int BPF_PROG(deferred_request)
{
    struct task_struct *task = current_target();
    struct traced_thread *thread =
        task ? bpf_task_storage_get(&traced_threads, task, NULL, 0) : NULL;

    if (thread)
        thread->must_send = true;
    return 0;
}

/* Fills in which call the scan wants of this thread, if any. */
static __always_inline bool choose_call(struct task_struct *task, struct traced_thread *thread,
                                        struct call_entry *entry)
{
    u64 entered_ns = thread ? *(volatile u64 *)&thread->entered_ns : 0;

    if (thread && entered_ns) {
        bool is_new = thread->is_deferred && thread->found_ns != entered_ns;

        entry->header.sequence = is_new;
        entry->header.detail = thread->index;
        entry->number = thread->number;
        entry->entered_cpu = thread->entered_cpu;
        entry->entered_ns = entered_ns;
        return call_scan == SCAN_ALL ||
               (call_scan == SCAN_SLOW && is_new &&
                entered_ns + calls_config.deferral.send_ns + SCAN_MARGIN_NS <
                    entry->header.mono_ns);
    }
    if (call_scan == SCAN_SLOW || !is_asleep_in_call(task))
        return false;
    entry->number = arch_syscall_number((struct pt_regs *)bpf_task_pt_regs(task));
    entry->header.sequence = call_scan == SCAN_OLDER_THAN_TRACE;
    entry->header.detail = index_of(task, entry->number);
    entry->header.cpu = ((struct task_struct___placed *)task)->wake_cpu;
    return plan_of(entry->header.detail)->flags & PLAN_SELECTED;
}

SEC("iter/task")
int find_open_calls(struct bpf_iter__task *ctx)
{
    struct task_struct *task = ctx->task;
    struct seq_file *output = ctx->meta->seq;

    if (!task || task->exit_state || !is_target(task))
        return 0;

    struct traced_thread *thread = bpf_task_storage_get(&traced_threads, task, NULL, 0);
    struct scratch *scratch = scratch_of(SCRATCH_SCAN);
    struct call_entry entry = {.header = {.mono_ns = bpf_ktime_get_ns(),
                                          .pid = task_pid(task),
                                          .tid = task_tid(task),
                                          .type = RECORD_CALL_FOUND}};
    if (!scratch || !choose_call(task, thread, &entry))
        return 0;
    capture_other_task(SCRATCH_SCAN, scratch, task, entry.header.detail);
    if (thread && entry.entered_ns && thread->is_deferred && thread->stash_bytes) {
        bpf_probe_read_kernel(scratch->items, STASH_BYTES, thread->stash);
        scratch->used_bytes = thread->stash_bytes;
    }
    __builtin_memcpy(entry.args, scratch->values, sizeof(entry.args));
    entry.point.position = ((struct pt_regs *)bpf_task_pt_regs(task))->sp;
    entry.item_bytes = scratch->used_bytes;
    /* If the thread has moved on meanwhile, what was read may be of its next call. */
    if (thread && *(volatile u64 *)&thread->entered_ns != entry.entered_ns)
        return 0;

    struct thread_name name = {.header = entry.header};
    name.header.type = RECORD_THREAD_NAME;
    bpf_probe_read_kernel(name.words, sizeof(name.words), task->comm);
    /* When the buffer is full the kernel drops this task's output, and comes to it again. */
    if (!bpf_seq_write(output, &name, sizeof(name)) &&
        !bpf_seq_write(output, &entry, sizeof(entry)) &&
        !bpf_seq_write(output, scratch->items, at_most(entry.item_bytes, sizeof(scratch->items))) &&
        thread)
        thread->found_ns = entry.entered_ns;
    return 0;
}
