/*
 * Lets any program ask for a thread's stack; user/stacks/pipeline.h gives it back with names. It
 * may be called from any context, and costs nothing unless user space has made a pipeline.
 */
#pragma once

#include "bpf/runtimes/runtimes.bpf.h"
#include "bpf/stacks/copy.bpf.h"
#include "bpf/stacks/uprobes.bpf.h"

#define STACK_SEEN_SLOTS 16384

struct stack_state stack_state;
/* The processes whose stacks were sent lately, each at its PID modulo the size. */
__u32 stack_seen_tgids[STACK_SEEN_SLOTS];
/* An iterator can be preempted, and only one runs at a time. */
struct stack_record stack_asleep_record;

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, u32);
} stack_serials SEC(".maps");

/* One that interrupts another has another purpose, so the count need not be atomic. */
static __always_inline u64 stack_new_id(u8 purpose)
{
    u32 zero = 0, *serial = bpf_map_lookup_elem(&stack_serials, &zero);

    return (u64)(purpose + 1) << 56 | (u64)bpf_get_smp_processor_id() << 32 |
           (serial ? ++*serial : 0);
}

static __always_inline u64 switch_count(struct task_struct *task)
{
    return stack_fields(task)->nvcsw + stack_fields(task)->nivcsw;
}

/* Until its exec, CMD is still a copy of the tool. */
static __always_inline bool is_held_command(struct task_struct *task)
{
    return (u32)task->pid == core_state.launched_tgid && (task->flags & PF_FORKNOEXEC);
}

static __always_inline enum user_stack user_stack_of(struct task_struct *task)
{
    if (!stack_config.wants_user || !task->mm ||
        task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING) || is_held_command(task))
        return USER_STACK_NONE;
    /* The registers may be the old program's, and the memory the new one's. */
    return BPF_CORE_READ_BITFIELD_PROBED(stack_fields(task), in_execve) ? USER_STACK_NONE
                                                                        : USER_STACK_READABLE;
}

static __always_inline void stack_describe(struct task_struct *task, struct stack_record *stack,
                                           u8 purpose)
{
    stack->header.pid = task_pid(task);
    stack->header.tid = task_tid(task);
    __builtin_memset(stack->values, 0, sizeof(stack->values));
    process_identify(task, &stack->identity);
    stack->switch_count = switch_count(task);
    bpf_probe_read_kernel(stack->thread_name, sizeof(stack->thread_name), task->comm);
    stack->own_tid = own_number(task->thread_pid);
    stack->runtime_token = 0;
    stack->purpose = purpose;
    stack->is_32_bit = USER_IS_32_BIT(user_registers(task));
    stack->is_repeat = false;
    stack->kernel_depth = 0;
    __builtin_memset(&stack->probes, 0, sizeof(stack->probes));
    stack->thread_pointer = THREAD_POINTER(task);
    read_registers(user_registers(task), stack->registers);
}

static __always_inline void stack_set_kernel_depth(struct stack_record *stack, long size_bytes)
{
    stack->kernel_depth = size_bytes > 0 ? (u64)size_bytes / sizeof(u64) : 0;
}

enum stack_flag {
    STACK_IS_UNSAFE = 1 << 0, /* user memory must not be read now */
    STACK_IS_NATIVE = 1 << 1, /* a constant, which leaves the runtimes out of the program */
};

/*
 * Sends the running thread's pages, and reserves the record that follows them. The caller adds its
 * values and any kernel frames, and submits it. NULL means that it was lost, as one of `class`.
 */
static __always_inline struct stack_record *stack_begin(struct task_struct *task, u8 purpose,
                                                        enum ring_class class, u32 flags)
{
    struct stack_sender sender = {.id = stack_new_id(purpose)};
    enum user_stack user_stack = user_stack_of(task);
    u32 runtime_token = 0;

    if (user_stack == USER_STACK_READABLE && flags & STACK_IS_UNSAFE)
        user_stack = USER_STACK_UNSAFE;
    if (user_stack == USER_STACK_READABLE) {
        runtime_token = flags & STACK_IS_NATIVE ? 0 : runtimes_send_frames(&sender.not_native);
        send_user_stack(&sender, task);
    }
    if (sender.ring_is_full) {
        ring_count_lost(class);
        return NULL;
    }

    struct stack_record *stack = ring_reserve(RECORD_STACK, sizeof(*stack), class);
    if (!stack)
        return NULL;
    stack_describe(task, stack, purpose);
    stack->header.detail = sender.page_count;
    stack->id = sender.id;
    stack->runtime_token = runtime_token;
    stack->user_stack = user_stack;
    if (user_stack == USER_STACK_READABLE)
        read_uprobes(task, stack->registers[STACK_REGISTERS - 1], &stack->probes);

    /* A process that is older than the trace must be read from /proc before it ends. */
    u32 tgid = task->tgid, *slot = &stack_seen_tgids[tgid % STACK_SEEN_SLOTS];
    if (user_stack != USER_STACK_NONE && *slot != tgid &&
        stack->identity.start_ns < stack_config.start_ns) {
        *slot = tgid;
        stack->header.wakes_consumer = true;
    }
    return stack;
}

/* Adds the kernel frames of the place that `ctx` describes. */
static __always_inline void stack_add_kernel(void *ctx, struct stack_record *stack)
{
    if (stack_config.wants_kernel)
        stack_set_kernel_depth(stack, bpf_get_stack(ctx, stack->kernel, sizeof(stack->kernel), 0));
}

/* The running thread's user frames. Returns the stack's ID, or 0; a loss is the caller's to count.
 */
__noinline u64 stack_send_current(u32 purpose)
{
    if (!stack_config.wants_user)
        return 0;

    struct stack_record *stack = stack_begin(bpf_get_current_task_btf(), purpose, RING_PART, 0);
    if (!stack)
        return 0;

    u64 id = stack->id;
    ring_submit(stack);
    return id;
}

/* In a task iterator, for a thread that is off the CPU. The caller adds its values. */
static __always_inline struct stack_record *stack_describe_asleep(struct task_struct *task,
                                                                  u8 purpose)
{
    struct stack_record *stack = &stack_asleep_record;

    stack_describe(task, stack, purpose);
    stack->header.mono_ns = bpf_ktime_get_ns();
    stack->id = stack_new_id(purpose);
    stack->user_stack = user_stack_of(task);
    return stack;
}

/* User space reads the pages. A repeat has the stack that the last run of the iterator gave. */
static __always_inline void stack_write_asleep(struct seq_file *output, struct task_struct *task,
                                               struct stack_record *stack, bool is_repeat)
{
    u64 size_bytes = __builtin_offsetof(struct stack_record, stack_top);

    stack->is_repeat = is_repeat;
    if (!is_repeat) {
        if (stack_config.wants_kernel)
            stack_set_kernel_depth(
                stack, bpf_get_task_stack(task, stack->kernel, sizeof(stack->kernel), 0));
        stack->stack_top = stack_top(task, USER_SP(user_registers(task)));
        size_bytes = sizeof(*stack);
    }
    stack->size_bytes = size_bytes;
    if (bpf_seq_write(output, stack, size_bytes))
        ring_count_lost(RING_EVENT);
}

/* Attached to nothing: user space runs it, with a kernel address as its argument. */
SEC("?raw_tp")
int stack_name_address(u64 *arguments)
{
    static const char format[] = "%pS";
    u64 address = arguments[0];

    if (bpf_snprintf(stack_state.symbol, sizeof(stack_state.symbol), format, &address,
                     sizeof(address)) < 0)
        stack_state.symbol[0] = '\0';
    return 0;
}
