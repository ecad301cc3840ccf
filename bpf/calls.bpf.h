/* Records syscalls as calls_config plans. The command hooks on_syscall_entry and _exit. */
#pragma once

#include "bpf/capture.bpf.h"
#include "bpf/frames.bpf.h"
#include "bpf/ring.bpf.h"
#include "bpf/syscall_hooks.bpf.h"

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

/* A thread's stamps always rise, so its order survives a clock that is coarse or steps back. */
static __always_inline void sign(struct record *record, struct traced_thread *thread, u32 detail)
{
    if (record->mono_ns <= thread->last_ns)
        record->mono_ns = thread->last_ns + 1;
    thread->last_ns = record->mono_ns;
    record->pid = thread->pid;
    record->tid = thread->tid;
    record->sequence = thread->sequence;
    record->detail = detail;
}

/* A reservation's size must be a constant, so items travel in one of a few sizes. */
static __always_inline void *reserve_with_items(u8 type, u32 fixed_bytes, struct scratch *scratch,
                                                enum ring_class class)
{
    u32 needed_bytes = scratch->used_bytes, room_bytes;

    if (!needed_bytes)
        return ring_reserve(type, fixed_bytes, class);
    if (needed_bytes <= 160)
        asm volatile("%0 = 160" : "=r"(room_bytes));
    else if (needed_bytes <= 768)
        asm volatile("%0 = 768" : "=r"(room_bytes));
    else if (needed_bytes <= 4608)
        asm volatile("%0 = 4608" : "=r"(room_bytes));
    else
        asm volatile("%0 = %1" : "=r"(room_bytes) : "i"(sizeof(scratch->items)));

    void *record = ring_reserve(type, fixed_bytes + room_bytes, class);
    if (record)
        bpf_probe_read_kernel(record + fixed_bytes, room_bytes, scratch->items);
    return record;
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
static __always_inline void forget_names(struct traced_thread *thread, struct scratch *scratch)
{
    if (scratch->used_bytes)
        __builtin_memset(thread->named_files, 0, sizeof(thread->named_files));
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

/* Sends the arguments that are in the scratch buffer. Returns the stamp, or 0 if it was lost. */
__noinline long send_arguments(u32 id, struct traced_thread *thread)
{
    struct scratch *scratch = scratch_of(id);
    bool is_entry = id == SCRATCH_ENTRY;

    if (!scratch || !thread)
        return 0;
    scratch->used_bytes = scratch->has_faulted = 0;
    run_steps(id, plan_of(thread->index)->on_entry, ENTRY_STEPS, thread->index, thread);
    thread->has_faulted = scratch->has_faulted;

    struct call_entry *entry =
        reserve_with_items(is_entry ? RECORD_CALL_ENTRY : RECORD_CALL_AGAIN, sizeof(*entry),
                           scratch, is_entry ? RING_EVENT : RING_PART);
    if (!entry) {
        forget_names(thread, scratch);
        return 0;
    }
    sign(&entry->header, thread, thread->index);
    __builtin_memcpy(entry->args, scratch->values, sizeof(entry->args));
    entry->item_bytes = scratch->used_bytes;
    entry->number = thread->number;
    if (calls_config.wants_stack_point) {
        struct task_struct *task = bpf_get_current_task_btf();

        find_stack_point(&entry->point, task, (struct pt_regs *)bpf_task_pt_regs(task));

        u64 dead_to = entry->point.goroutine
                          ? 0
                          : drop_dead_frames(&thread->watched, entry->point.position - 1);
        if (dead_to)
            entry->point.position = dead_to + 1;
    }
    ring_submit(entry);
    return thread->last_ns;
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
    if (result >= 0)
        run_steps(SCRATCH_EXIT, plan->on_exit, EXIT_STEPS, index, thread);
    thread->sequence++;

    struct call_exit *exit =
        reserve_with_items(RECORD_CALL_EXIT, sizeof(*exit), scratch, RING_EVENT);
    if (exit) {
        sign(&exit->header, thread, index);
        exit->result = result;
        exit->entered_ns = thread->entered_ns;
        exit->item_bytes = scratch->used_bytes;
        exit->number = thread->number;
        ring_submit(exit);
    } else {
        forget_names(thread, scratch);
    }
    thread->entered_ns = 0;
    if (thread->is_syncing) {
        thread->is_syncing = false;
        __sync_fetch_and_add(&syncing_threads, -1);
    }
}
