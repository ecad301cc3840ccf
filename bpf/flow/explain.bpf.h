/* -k and --why: the stack and the waits of each call that will be printed, and of no other. */
#pragma once

#include "bpf/calls/calls.bpf.h"
#include "bpf/flow/explain.h"

const volatile struct explain_config explain_config;

static __always_inline bool is_in_selected_call(const struct sleep *sleep)
{
    u32 index =
        at_most(sleep->call_number, CALL_UNKNOWN) + (sleep->call_is_compat ? CALL_NUMBERS : 0);

    return sleep->call_number >= 0 && (plan_of(index)->flags & PLAN_SELECTED);
}

int send_slept_in(u32 pid, u32 tid, u32 fd, u32 inode);

#define WAITS_WANTS(sleep) (!explain_config.only_syscalls || is_in_selected_call(sleep))
#define WAITS_ON_CAUSE(task, cause)                                                                \
    send_slept_in(task_pid(task), task_tid(task), (cause)->call_argument, (cause)->call_inode)
#include "bpf/waits/waits.bpf.h"

#define TIMED_FRAMES 32
#define PATH_RUN_BYTES 64
#define PATH_RUNS 72

struct explained_thread {
    struct wait_sums on_entry, sent;
    /* When its functions began, by a hash of their positions. One that is pushed out gets a stack.
     */
    struct {
        u64 position, entered_ns;
    } frames[TIMED_FRAMES];
    u8 is_on_path, has_sent_stack;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct explained_thread);
} explained_threads SEC(".maps");

static __always_inline struct explained_thread *explained_thread_of(struct task_struct *current)
{
    return bpf_task_storage_get(&explained_threads, current, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

/* Names the descriptor of the call that the running thread slept in, if it is still that file. */
__noinline int send_slept_in(u32 pid, u32 tid, u32 fd, u32 inode)
{
    struct task_struct *waker = bpf_get_current_task_btf();
    struct scratch *scratch = scratch_of(SCRATCH_WAKE);
    u64 last_ns = 0;

    if (!scratch || !inode || waits_inode_of(waker, fd) != inode)
        return 0;
    scratch->used_bytes = 0;
    scratch->values[0] = fd;
    capture_other_file(SCRATCH_WAKE, CAPTURE_FILE, 0, (u64)BPF_CORE_READ(waker, files));

    struct call_entry entry = {.header = {.pid = pid, .tid = tid, .type = RECORD_SLEPT_IN},
                               .args = {fd},
                               .item_bytes = scratch->used_bytes};
    send_with_items(&entry.header, sizeof(entry), scratch, RING_PART, &last_ns);
    return 0;
}

struct path_search {
    u64 state, found;
};

__noinline int search_path_run(u32 id, u64 from, struct path_search *search)
{
    struct scratch *scratch = scratch_of(id);

    if (!explain_config.paths.starts || !scratch || !search || from >= scratch->used_bytes)
        return false;

    const u8 *bytes = &scratch->items[at_most(from, sizeof(scratch->items) - PATH_RUN_BYTES)];
    for (int i = 0; i < PATH_RUN_BYTES; i++) {
        search->state = (search->state << 1 | explain_config.paths.starts) &
                        explain_config.paths.advances[bytes[i]];
        search->found |= search->state;
    }
    return true;
}

/* Whether the items in a scratch buffer may hold a path that -P wants. */
__noinline int may_be_on_path(u32 id)
{
    struct path_search search = {0};
    u32 run = 0;

    if (!explain_config.paths.starts)
        return true;
#pragma nounroll
    while (run < PATH_RUNS && search_path_run(id, (u64)run * PATH_RUN_BYTES, &search))
        run++;
    for (int i = 0; i < PATH_FILTER_GLOBS && explain_config.paths.needs[i]; i++)
        if (!(explain_config.paths.needs[i] & ~search.found))
            return true;
    return run == PATH_RUNS;
}

static __always_inline bool same_sums(const struct wait_sums *a, const struct wait_sums *b)
{
    return !((a->runqueue_ns ^ b->runqueue_ns) | (a->disk_ns ^ b->disk_ns) |
             (a->asleep_ns ^ b->asleep_ns));
}

/* `began_ns` is when the taking of `stack` began. */
__noinline int send_explanation(struct traced_thread *thread, u32 what, u32 is_syscall, u64 stack,
                                u64 began_ns)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct explained_thread *explained = explained_thread_of(task);
    struct wait_sums sums = {0};

    if (!explain_config.is_on || !thread || !explained)
        return 0;
    if (waits_config.is_on)
        waits_read_sums(task, &sums);
    if (!stack && same_sums(&sums, is_syscall ? &explained->on_entry : &explained->sent))
        return 0;

    struct explanation_record *record =
        ring_reserve(RECORD_EXPLANATION, sizeof(*record), RING_NOTE);
    if (!record)
        return 0;
    sign(&record->header, thread, what);
    record->sums = explained->sent = sums;
    record->on_entry = explained->on_entry;
    record->stack = stack;
    record->own_ns = stack ? record->header.mono_ns - began_ns : 0;
    record->is_syscall = is_syscall;
    ring_submit(record);
    return 0;
}

/* Stacks that could not be sent. */
__u64 lost_stacks;

static __always_inline void count_lost_stack(void)
{
    u32 cpu = bpf_get_smp_processor_id();
    const struct ring_state *state = bpf_map_lookup_elem(&ring_states, &cpu);

    if (state && !state->is_closed)
        atomic_add(&lost_stacks, 1);
}

/* Inlined, since the walkers of stacks need nearly all the depth that a program may have. */
static __always_inline void explain(struct traced_thread *thread, enum explained what,
                                    bool is_syscall, bool wants_stack)
{
    u64 began_ns = 0, stack = 0;

    if (wants_stack) {
        began_ns = bpf_ktime_get_ns();
        stack = stack_send_current(STACK_FOR_CALL);
        if (!stack)
            count_lost_stack();
    }
    send_explanation(thread, what, is_syscall, stack, began_ns);
}

/* Where every call is printed, the stack is taken before its time starts, and even if it hangs. */
static __always_inline bool wants_stacks_on_entry(void)
{
    return !explain_config.least_ns && !explain_config.wants_failures_only;
}

/* The exit's own stamp comes a little later, and decides. */
static __always_inline u64 explain_margin_ns(void)
{
    return explain_config.least_ns / 8 < 2000 ? explain_config.least_ns / 8 : 2000;
}

static __always_inline void explain_syscall_begins(struct task_struct *task)
{
    struct explained_thread *explained = explained_thread_of(task);

    if (!explained)
        return;
    explained->has_sent_stack = explained->is_on_path = false;
    if (waits_config.is_on)
        waits_read_sums(task, &explained->on_entry);
}

/* After a call's arguments were gathered. Returns whether it may be one that -P wants. */
static __always_inline bool explain_note_paths(struct task_struct *task, u32 id)
{
    struct explained_thread *explained = explained_thread_of(task);

    if (explained && !explained->is_on_path)
        explained->is_on_path = !!may_be_on_path(id);
    return explained && explained->is_on_path;
}

static __always_inline void explain_syscall_entry(struct task_struct *task,
                                                  struct traced_thread *thread)
{
    struct explained_thread *explained = explained_thread_of(task);

    if (explained && explain_note_paths(task, SCRATCH_ENTRY) && wants_stacks_on_entry()) {
        explained->has_sent_stack = true;
        explain(thread, EXPLAINS_ENTRY, true, true);
    }
}

/* After its results were gathered. */
static __always_inline void explain_syscall_exit(struct task_struct *task,
                                                 struct traced_thread *thread, long result)
{
    struct explained_thread *explained = explained_thread_of(task);

    if (!explained || (explain_config.wants_failures_only && (u64)result < (u64)-4095))
        return;
    /* A call that began before the trace may have been slow. */
    if (explain_config.least_ns && thread->entered_ns &&
        bpf_ktime_get_ns() + explain_margin_ns() - thread->entered_ns < explain_config.least_ns)
        return;

    bool is_new_program = (plan_of(thread->index)->flags & PLAN_EXECS) && !result;
    explain(thread, EXPLAINS_EXIT, true,
            !explained->has_sent_stack && !is_new_program &&
                explain_note_paths(task, SCRATCH_EXIT));
}

/* Just before the record of a function's entry or exit, with the position that pairs them. */
static __always_inline void explain_function(struct traced_thread *thread, bool is_entry,
                                             u64 position)
{
    struct explained_thread *explained =
        explain_config.is_on ? explained_thread_of(bpf_get_current_task_btf()) : NULL;
    bool wants_stack = is_entry;

    if (!explained)
        return;
    if (explain_config.least_ns) {
        typeof(&explained->frames[0]) frame =
            &explained->frames[(position * 0x9e3779b97f4a7c15ULL >> 32) % TIMED_FRAMES];
        u64 now_ns = bpf_ktime_get_ns();

        wants_stack = !is_entry &&
                      (frame->position != position ||
                       now_ns + explain_margin_ns() - frame->entered_ns >= explain_config.least_ns);
        if (is_entry) {
            frame->position = position;
            frame->entered_ns = now_ns;
        }
    }
    explain(thread, is_entry ? EXPLAINS_ENTRY : EXPLAINS_EXIT, false, wants_stack);
}

/* Run as the trace begins and ends, for the calls that are open then. */
SEC("?iter/task")
int explain_open_calls(struct bpf_iter__task *ctx)
{
    struct task_struct *task = ctx->task;

    if (!task || task->exit_state || !is_target(task) || !is_asleep_in_call(task) ||
        BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu))
        return 0;

    const struct traced_thread *thread = bpf_task_storage_get(&traced_threads, task, NULL, 0);
    struct stack_record *stack = stack_describe_asleep(task, STACK_FOR_CALL);
    stack->values[ASLEEP_IS_SET] = true;
    stack->values[ASLEEP_ENTERED_NS] = thread ? thread->entered_ns : 0;
    stack_write_asleep(ctx->meta->seq, task, stack, false);
    return 0;
}
