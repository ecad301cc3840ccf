/* Records syscalls as calls_config plans. The command hooks on_syscall_entry and _exit. */
#pragma once

#include "bpf/calls/capture.bpf.h"
#include "bpf/calls/frames.bpf.h"
#include "bpf/core/ring.bpf.h"
#include "bpf/core/syscall_hooks.bpf.h"

struct traced_thread {
    u64 last_ns;
    u64 entered_ns; /* 0 outside a selected call */
    u32 pid, tid;
    u32 sequence; /* counts lost events too, so a jump shows that this thread has a gap */
    u32 number;
    u16 index;
    u8 has_faulted, is_syncing;
    u64 interpreter;
    u64 named_files[NAMED_FILES];
    struct watched_frames watched;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct traced_thread);
} traced_threads SEC(".maps");

/* How many targets are inside a selected fsync or the like. */
__u32 syncing_threads;

static __always_inline struct traced_thread *thread_of(struct task_struct *task)
{
    struct traced_thread *thread =
        bpf_task_storage_get(&traced_threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (thread && !thread->tid) {
        thread->pid = task_pid(task);
        thread->tid = task_tid(task);
    }
    return thread;
}

static __always_inline struct record header_for(const struct traced_thread *thread, u8 type,
                                                u32 detail)
{
    return (struct record){.pid = thread->pid,
                           .tid = thread->tid,
                           .sequence = thread->sequence,
                           .type = type,
                           .detail = detail};
}

/* A thread's stamps always rise, so its order survives a clock that is coarse or steps back. */
static __always_inline void sign_as(struct record *record, const struct record *header,
                                    u64 *last_ns)
{
    if (record->mono_ns <= *last_ns)
        record->mono_ns = *last_ns + 1;
    *last_ns = record->mono_ns;
    record->pid = header->pid;
    record->tid = header->tid;
    record->sequence = header->sequence;
    record->detail = header->detail;
}

static __always_inline void sign(struct record *record, struct traced_thread *thread, u32 detail)
{
    struct record header = header_for(thread, record->type, detail);

    sign_as(record, &header, &thread->last_ns);
}

#define SEND_IN_ROOM(room_bytes)                                                                   \
    ({                                                                                             \
        struct record *sent = ring_reserve(start->type, fixed_bytes + (room_bytes), class);        \
        if (sent) {                                                                                \
            sign_as(sent, start, last_ns);                                                         \
            __builtin_memcpy(sent + 1, start + 1, fixed_bytes - sizeof(*sent));                    \
            if (room_bytes)                                                                        \
                bpf_probe_read_kernel((void *)sent + fixed_bytes, room_bytes, scratch->items);     \
            ring_submit(sent);                                                                     \
            asm volatile("%0 = 1 /* " #room_bytes " */" : "=r"(is_sent));                          \
        }                                                                                          \
    })

/*
 * Sends a record whose fixed part is at `start`, and the items in `scratch`. A reservation's size
 * must be a constant, so there are a few sizes. The asm keeps clang from joining their code, which
 * would take the verifier several times as long.
 */
static __always_inline bool send_with_items(const struct record *start, u32 fixed_bytes,
                                            const struct scratch *scratch, enum ring_class class,
                                            u64 *last_ns)
{
    u64 is_sent = false;

    if (!scratch->used_bytes)
        SEND_IN_ROOM(0);
    else if (scratch->used_bytes <= 192)
        SEND_IN_ROOM(192);
    else if (scratch->used_bytes <= 1024)
        SEND_IN_ROOM(1024);
    else if (scratch->used_bytes <= 4608)
        SEND_IN_ROOM(4608);
    else
        SEND_IN_ROOM(sizeof(scratch->items));
    return is_sent;
}

static __always_inline struct file *file_of(struct task_struct *task, u32 fd)
{
    struct fdtable *table = task->files->fdt;
    struct file *file = NULL;

    if (fd < table->max_fds)
        bpf_probe_read_kernel(&file, sizeof(void *), table->fd + fd);
    return file;
}

/* Changes when the descriptor is reopened or its file renamed. Addresses alone are soon reused. */
static __always_inline u64 signature_of(struct file *file, u32 fd)
{
    const u64 odd = 0x9e3779b97f4a7c15ULL;
    u64 path[2] = {0};

    if (!file)
        return fd + 1;
    bpf_core_read(path, sizeof(path), &file->f_path);

    struct dentry___hashed *dentry = (struct dentry___hashed *)path[1];
    u64 name = BPF_CORE_READ(dentry, d_name.hash_len);
    /* Pipes and sockets have empty names, and differ only in their inodes. */
    if (!(name >> 32) || !(u32)name)
        name ^= BPF_CORE_READ(file, f_inode, i_ino) * odd;
    return ((path[0] * odd + path[1]) * odd + name) * odd + fd;
}

/* Carries out one step, given as its op, argument and size from the low byte up. */
__noinline int run_step(u32 id, u32 step, u32 is_compat, struct traced_thread *thread)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct scratch *scratch = scratch_of(id);
    u32 op = step & 0xff, arg = step >> 8 & 7, size = step >> 16;

    if (!scratch || !thread)
        return 0;

    u64 value = scratch->values[arg];
    if (op > CAPTURE_DISK)
        return value ? capture_memory(id, step & 0xffff, value,
                                      op == CAPTURE_FIXED ? size : scratch->values[size & 7],
                                      is_compat)
                     : 0;
    if ((int)value < 0)
        return 0;

    struct file *file = file_of(task, value);
    if (op == CAPTURE_DISK)
        return capture_disk(id, (u64)file);

    u64 signature = signature_of(file, value), *named = &thread->named_files[value % NAMED_FILES];
    if (*named != signature && !capture_file(id, arg, value, (u64)file))
        return 0;
    *named = op == CAPTURE_FILE ? signature : 0;
    return 0;
}

static __always_inline void run_steps(u32 id, const volatile struct capture_step *step, int count,
                                      u32 index, struct traced_thread *thread)
{
    for (; count-- && step->op; step++)
        run_step(id, step->op | step->arg << 8 | step->size << 16, index >= CALL_NUMBERS, thread);
}

/* Names that were in a lost record must be sent again. */
__noinline int forget_names(struct traced_thread *thread)
{
    if (thread)
        __builtin_memset(thread->named_files, 0, sizeof(thread->named_files));
    return 0;
}

/* A goroutine's stack moves as it grows, so a position in it is counted from its top. */
static __always_inline void find_stack_point(struct stack_point *point, struct task_struct *task,
                                             struct pt_regs *regs)
{
    u64 sp = BPF_CORE_READ(regs, sp), bounds[2] = {0};

    *point = (struct stack_point){.position = sp};
    if (!calls_config.follows_goroutines)
        return;

    u64 goroutine = arch_goroutine(task, regs);
    bpf_probe_read_user(bounds, sizeof(bounds), (void *)goroutine);
    if (sp > bounds[0] && sp <= bounds[1] && bounds[1] - bounds[0] <= 1ULL << 31)
        *point = (struct stack_point){goroutine, sp - bounds[1] - 1};
}

static __always_inline u32 index_of(struct task_struct *task, long number)
{
    return at_most(number, CALL_UNKNOWN) +
           (arch_in_compat_syscall(&task->thread_info) ? CALL_NUMBERS : 0);
}

static __always_inline const volatile struct call_plan *plan_of(u32 index)
{
    return &calls_config.plans[at_most(index, CALL_INDEXES - 1)];
}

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

    if (!point || !thread)
        return 0;
    find_stack_point(point, task, (struct pt_regs *)bpf_task_pt_regs(task));

    u64 dead_to = point->goroutine ? 0 : drop_dead_frames(&thread->watched, point->position - 1);
    if (dead_to)
        point->position = dead_to + 1;
    return 0;
}

/* Sends the arguments that are in the scratch buffer. Returns the stamp, or 0 if it was lost. */
__noinline long send_arguments(u32 id, struct traced_thread *thread)
{
    struct scratch *scratch = scratch_of(id);
    bool is_entry = id == SCRATCH_ENTRY;

    if (!scratch || !thread)
        return 0;
    scratch->used_bytes = scratch->has_faulted = 0;
    run_plan(id, true, thread);
    thread->has_faulted = scratch->has_faulted;

    struct call_entry entry = {
        .header =
            header_for(thread, is_entry ? RECORD_CALL_ENTRY : RECORD_CALL_AGAIN, thread->index),
        .item_bytes = scratch->used_bytes,
        .number = thread->number,
    };
    __builtin_memcpy(entry.args, scratch->values, sizeof(entry.args));
    if (calls_config.wants_stack_point)
        locate_call(&entry.point, thread);
    if (send_with_items(&entry.header, sizeof(entry), scratch, is_entry ? RING_EVENT : RING_PART,
                        &thread->last_ns))
        return thread->last_ns;
    if (scratch->used_bytes)
        forget_names(thread);
    return 0;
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

static __always_inline void on_syscall_entry(struct task_struct *task, struct pt_regs *regs,
                                             long number)
{
    u32 index = index_of(task, number);
    u8 flags = plan_of(index)->flags;

    if (!(flags & PLAN_SELECTED))
        return;

    struct traced_thread *thread = thread_of(task);
    struct scratch *scratch = scratch_of(SCRATCH_ENTRY);
    if (!thread || !scratch) {
        ring_count_lost(RING_EVENT);
        return;
    }
    if ((flags & PLAN_SYNCS) && !thread->is_syncing) {
        thread->is_syncing = true;
        __sync_fetch_and_add(&syncing_threads, 1);
    }
    thread->sequence++;
    thread->index = index;
    thread->number = number;
    arch_syscall_args(regs, index >= CALL_NUMBERS, scratch->values);
    scratch->values[CALL_RESULT] = ~0ULL;
    thread->entered_ns = send_arguments(SCRATCH_ENTRY, thread) ?: bpf_ktime_get_ns();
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
    /* Makes the exit send the arguments, which are still in the registers. */
    (*thread)->has_faulted = true;
    return true;
}

static __always_inline void on_syscall_exit(struct task_struct *task, struct pt_regs *regs,
                                            long result)
{
    struct traced_thread *thread = bpf_task_storage_get(&traced_threads, task, NULL, 0);

    if ((!thread || !thread->entered_ns) &&
        !adopt_call(task, &thread, arch_syscall_number(regs), result))
        return;

    struct scratch *scratch = scratch_of(SCRATCH_EXIT);
    if (!scratch)
        return;

    u32 index = thread->index;
    const volatile struct call_plan *plan = plan_of(index);
    if (index >= CALL_NUMBERS && (u32)result >= (u32)-4095)
        result = (int)result;
    if (thread->has_faulted || plan->on_exit[0].op) {
        arch_syscall_args(regs, index >= CALL_NUMBERS, scratch->values);
        scratch->values[CALL_RESULT] = ~0ULL;
    }
    /* By now the kernel has brought in the pages that the call read. */
    if (thread->has_faulted && !((plan->flags & PLAN_EXECS) && !result))
        send_arguments(SCRATCH_EXIT, thread);
    scratch->used_bytes = 0;
    scratch->values[CALL_RESULT] = result;
    if (result >= 0 && plan->on_exit[0].op)
        run_plan(SCRATCH_EXIT, false, thread);
    send_result(result, thread);
    thread->entered_ns = 0;
    if (thread->is_syncing) {
        thread->is_syncing = false;
        __sync_fetch_and_add(&syncing_threads, -1);
    }
}
