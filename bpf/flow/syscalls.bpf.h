/* The entries and exits of syscalls. */
#pragma once

#include "bpf/flow/deferred.bpf.h"
#include "bpf/flow/explain.bpf.h"

__noinline int run_plan(u32 id, u32 is_entry, struct traced_thread *thread)
{
    if (!thread)
        return 0;

    const volatile struct call_plan *plan = plan_of(thread->index);
    if (is_entry)
        run_steps(id, plan->on_entry, ENTRY_STEPS, thread->index, thread);
    else
        run_steps(id, plan->on_exit, EXIT_STEPS, thread->index, thread);
    return 0;
}

/* Where the thread is, and above any frame that it is known to have left. */
__noinline int locate_call(struct stack_point *point, struct traced_thread *thread)
{
    struct task_struct *task = bpf_get_current_task_btf();

    if (!calls_config.wants_stack_point || !point || !thread)
        return 0;
    find_stack_point(point, task, (struct pt_regs *)bpf_task_pt_regs(task));

    u64 dead_to = point->goroutine ? 0 : drop_dead_frames(&thread->watched, point->position - 1);
    if (dead_to)
        point->position = dead_to + 1;
    return 0;
}

/* Turns the arguments that are in a scratch buffer into its items. */
static __always_inline void gather_arguments(u32 id, struct scratch *scratch,
                                             struct traced_thread *thread)
{
    scratch->values[CALL_RESULT] = ~0ULL;
    scratch->used_bytes = scratch->has_faulted = 0;
    /* The kernel's search for -P's paths sees only the names that are sent. */
    if (explain_config.paths.starts)
        forget_names(thread);
    run_plan(id, true, thread);
    thread->has_faulted = scratch->has_faulted;
}

/* Sends what has been gathered. Returns the stamp, or 0 if it was lost. */
__noinline long send_arguments(u32 id, u32 type, struct traced_thread *thread)
{
    struct scratch *scratch = scratch_of(id);

    if (!scratch || !thread)
        return 0;

    struct call_entry entry = {
        .header = header_for(thread, type, thread->index),
        .item_bytes = scratch->used_bytes,
        .entered_cpu = thread->entered_cpu,
        .number = thread->number,
        .entered_ns = thread->entered_ns,
    };
    __builtin_memcpy(entry.args, scratch->values, sizeof(entry.args));
    if (calls_config.wants_stack_point)
        locate_call(&entry.point, thread);
    if (send_with_items(&entry.header, sizeof(entry), scratch,
                        type == RECORD_CALL_AGAIN ? RING_PART : RING_EVENT, &thread->last_ns))
        return thread->last_ns;
    if (scratch->used_bytes)
        forget_names(thread);
    return 0;
}

#define WARMED_CALLS 8
#define WARMED_BYTES (WARMED_CALLS * 192)
#define TIGHT_LOOP_NS 1000ULL

/*
 * A ring is too large for the caches, so each record would wait for memory as it is submitted.
 * Reading ahead takes those misses side by side. In a tight loop the CPU does that by itself.
 */
static __always_inline void warm_ring(const void *record, struct traced_thread *thread)
{
    if (++thread->results_since_warmed < WARMED_CALLS)
        return;

    struct scratch *scratch = scratch_of(SCRATCH_EXIT);
    if (scratch && thread->last_ns - thread->warmed_ns > WARMED_CALLS * TIGHT_LOOP_NS)
        bpf_probe_read_kernel(scratch->items, WARMED_BYTES, record + 256);
    thread->results_since_warmed = 0;
    thread->warmed_ns = thread->last_ns;
}

/* Most calls have no items, and go straight to the ring: a call of a BPF function is dear. */
static __always_inline bool send_bare_entry(struct task_struct *task, struct pt_regs *regs,
                                            struct traced_thread *thread, u32 index)
{
    const volatile struct capture_step *steps = plan_of(index)->on_entry;
    u64 args[CALL_ARGS];

    if (calls_config.wants_stack_point || explain_config.paths.starts)
        return false;
    arch_syscall_args(regs, index >= CALL_NUMBERS, args);
    if (steps[0].op &&
        (steps[0].op != CAPTURE_FILE || steps[0].arg || steps[1].op ||
         thread->named_files[args[0] % NAMED_FILES] != signature_of(task, args[0], thread)))
        return false;
    thread->is_deferred = thread->has_faulted = false;
    thread->sequence++;

    struct call_entry *entry = ring_reserve(RECORD_CALL_ENTRY, sizeof(*entry), RING_EVENT);
    if (!entry) {
        thread->entered_ns = bpf_ktime_get_ns();
        return true;
    }
    sign(&entry->header, thread, index);
    __builtin_memcpy(entry->args, args, sizeof(args));
    entry->point = (struct stack_point){0};
    entry->item_bytes = entry->entered_cpu = entry->entered_ns = 0;
    entry->number = thread->number;
    ring_submit(entry);
    thread->entered_ns = thread->last_ns;
    return true;
}

static __always_inline void send_bare_exit(long result, struct traced_thread *thread)
{
    struct call_exit *exit = ring_reserve(RECORD_CALL_EXIT, sizeof(*exit), RING_EVENT);

    thread->sequence++;
    if (!exit)
        return;
    sign(&exit->header, thread, thread->index);
    exit->result = result;
    exit->entered_ns = thread->entered_ns;
    exit->item_bytes = 0;
    exit->number = thread->number;
    warm_ring(exit, thread);
    ring_submit(exit);
}

__noinline int send_result(long result, struct traced_thread *thread)
{
    struct scratch *scratch = scratch_of(SCRATCH_EXIT);

    if (!scratch || !thread)
        return 0;
    thread->sequence++;

    struct call_exit exit = {header_for(thread, RECORD_CALL_EXIT, thread->index), result,
                             thread->entered_ns, scratch->used_bytes, thread->number};
    if (!send_with_items(&exit.header, sizeof(exit), scratch, RING_EVENT, &thread->last_ns) &&
        scratch->used_bytes)
        forget_names(thread);
    return 0;
}

/* False if the items do not fit. They may never be sent, so they stay out of the cache of names. */
static __always_inline bool stash_arguments(struct scratch *scratch, struct traced_thread *thread)
{
    forget_names(thread);
    gather_arguments(SCRATCH_ENTRY, scratch, thread);
    forget_names(thread);
    if (scratch->used_bytes > STASH_BYTES)
        return false;
    if (!scratch->has_faulted) {
        bpf_probe_read_kernel(thread->stash, STASH_BYTES, scratch->items);
        thread->stash_bytes = scratch->used_bytes;
    }
    return true;
}

static __always_inline void enter_syscall(struct task_struct *task, struct pt_regs *regs,
                                          long number, bool explains)
{
    u32 index = index_of(task, number);
    u8 flags = plan_of(index)->flags;

    if (!(flags & PLAN_SELECTED))
        return;

    struct traced_thread *thread = thread_of(task);
    if (!thread) {
        ring_count_lost(RING_EVENT);
        return;
    }
    thread->index = index;
    thread->number = number;
    if (explains)
        explain_syscall_begins(task);

    bool defers = calls_config.deferral.is_on && (flags & PLAN_DEFERS);
    if (defers) {
        thread->stash_bytes = 0;
        if (!(flags & PLAN_STASHES)) {
            defer_entry(thread);
            return;
        }
    } else if (!explains && !calls_config.deferral.is_on && !(flags & PLAN_SYNCS) &&
               send_bare_entry(task, regs, thread, index)) {
        return;
    }

    struct scratch *scratch = scratch_of(SCRATCH_ENTRY);
    if (!scratch)
        return;
    arch_syscall_args(regs, index >= CALL_NUMBERS, scratch->values);
    if (defers && stash_arguments(scratch, thread)) {
        defer_entry(thread);
        return;
    }
    if ((flags & PLAN_SYNCS) && !thread->is_syncing) {
        thread->is_syncing = true;
        atomic_add(&syncing_threads, 1);
    }
    thread->is_deferred = false;
    gather_arguments(SCRATCH_ENTRY, scratch, thread);
    if (explains)
        explain_syscall_entry(task, thread);
    thread->sequence++;
    thread->entered_ns =
        send_arguments(SCRATCH_ENTRY, RECORD_CALL_ENTRY, thread) ?: bpf_ktime_get_ns();
}

/* Whether a return whose entry we did not see is of a selected call. Notes the call if so. */
static __always_inline bool adopt_call(struct task_struct *task, struct traced_thread **thread,
                                       long number, long result)
{
    u32 index = index_of(task, number);
    u8 flags = plan_of(index)->flags;

    /* The number is -1 after sigreturn, and a new task returns from a call that it never made. */
    if (!(flags & PLAN_SELECTED) || number < 0 || ((flags & PLAN_FORKS) && !result))
        return false;
    *thread = thread_of(task);
    if (!*thread) {
        ring_count_lost(RING_EVENT);
        return false;
    }
    (*thread)->index = index;
    (*thread)->number = number;
    (*thread)->is_deferred = false;
    /* Makes the exit send the arguments, which are still in the registers. */
    (*thread)->has_faulted = true;
    return true;
}

/* By now the kernel has brought in the pages that the call read. */
__noinline int send_arguments_on_exit(struct traced_thread *thread)
{
    struct scratch *scratch = scratch_of(SCRATCH_EXIT);

    if (!scratch || !thread)
        return 0;

    bool is_deferred = calls_config.deferral.is_on && thread->is_deferred;
    u64 left_ns = calls_config.deferral.wants_failures_only ? bpf_ktime_get_ns() : 0;
    if (is_deferred && thread->stash_bytes) {
        bpf_probe_read_kernel(scratch->items, STASH_BYTES, thread->stash);
        scratch->used_bytes = thread->stash_bytes;
    } else {
        gather_arguments(SCRATCH_EXIT, scratch, thread);
    }
    /* -Z shows no entry, so moving it keeps our own work out of the duration. */
    if (left_ns && is_deferred)
        thread->entered_ns += bpf_ktime_get_ns() - left_ns;
    send_arguments(SCRATCH_EXIT,
                   is_deferred && thread->found_ns != thread->entered_ns ? RECORD_CALL_LATE
                                                                         : RECORD_CALL_AGAIN,
                   thread);
    return 0;
}

static __always_inline void send_full_exit(struct task_struct *task, struct pt_regs *regs,
                                           long result, struct traced_thread *thread,
                                           bool owes_arguments, bool explains)
{
    const volatile struct call_plan *plan = plan_of(thread->index);
    struct scratch *scratch = scratch_of(SCRATCH_EXIT);

    if (!scratch)
        return;
    arch_syscall_args(regs, thread->index >= CALL_NUMBERS, scratch->values);
    if (owes_arguments && !((plan->flags & PLAN_EXECS) && !result)) {
        send_arguments_on_exit(thread);
        if (explains)
            explain_note_paths(task, SCRATCH_EXIT);
    }
    scratch->used_bytes = 0;
    scratch->values[CALL_RESULT] = result;
    if (result >= 0 && plan->on_exit[0].op)
        run_plan(SCRATCH_EXIT, false, thread);
    if (explains)
        explain_syscall_exit(task, thread, result);
    send_result(result, thread);
}

static __always_inline void exit_syscall(struct task_struct *task, struct pt_regs *regs,
                                         long result, bool explains)
{
    struct traced_thread *thread = bpf_task_storage_get(&traced_threads, task, NULL, 0);

    if ((!thread || !thread->entered_ns) &&
        !adopt_call(task, &thread, arch_syscall_number(regs), result))
        return;

    u32 index = thread->index;
    if (index >= CALL_NUMBERS && (u32)result >= (u32)-4095)
        result = (int)result;

    bool is_deferred = calls_config.deferral.is_on && thread->is_deferred;
    if (is_deferred && settle_deferred(thread, (u64)result >= (u64)-4095))
        return;

    bool owes_arguments = is_deferred || thread->has_faulted;
    follow_name(task, thread);
    if (explains || calls_config.deferral.is_on || owes_arguments ||
        (result >= 0 && plan_of(index)->on_exit[0].op))
        send_full_exit(task, regs, result, thread, owes_arguments, explains);
    else
        send_bare_exit(result, thread);
    thread->entered_ns = 0;
    if (thread->is_syncing) {
        thread->is_syncing = false;
        atomic_add(&syncing_threads, -1);
    }
}

/* -k and --why have programs of their own, so that the plain ones stay small and quick to load. */
#define on_syscall_entry(task, regs, number) enter_syscall(task, regs, number, false)
#define on_syscall_exit(task, regs, result) exit_syscall(task, regs, result, false)
#define on_explained_entry(task, regs, number) enter_syscall(task, regs, number, true)
#define on_explained_exit(task, regs, result) exit_syscall(task, regs, result, true)
