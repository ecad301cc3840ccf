/* A traced thread, and the capture of a syscall's arguments as calls_config plans it. */
#pragma once

#include "bpf/calls/capture.bpf.h"
#include "bpf/calls/frames.bpf.h"
#include "bpf/core/files.bpf.h"
#include "bpf/core/ring.bpf.h"
#include "bpf/core/syscall_hooks.bpf.h"

#define STASH_BYTES 384

struct traced_thread {
    u64 last_ns;
    u64 entered_ns; /* 0 outside a selected call */
    u32 pid, tid;
    u32 sequence; /* counts lost events too, so a jump shows that this thread has a gap */
    u32 number;
    u16 index;
    u8 has_faulted, is_syncing;
    u8 is_deferred, must_send;
    u16 entered_cpu;
    u64 found_ns; /* `entered_ns`, once a scan has reported the call */
    u64 name[THREAD_NAME_BYTES / 8];
    u64 interpreter;
    u64 warmed_ns;
    u32 results_since_warmed;
    u64 stash_bytes;
    u64 names_salt; /* part of each signature, so that a change forgets them all */
    u32 named_files[NAMED_FILES];
    struct watched_frames watched;
    u8 stash[STASH_BYTES]; /* the items of a deferred call with PLAN_STASHES */
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct traced_thread);
} traced_threads SEC(".maps");

/* How many targets are inside a selected fsync or the like. */
__u32 syncing_threads;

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

/* If the record does not fit, the next event tries again. */
__noinline int send_thread_name(struct traced_thread *thread)
{
    struct thread_name *record =
        thread ? ring_reserve(RECORD_THREAD_NAME, sizeof(*record), RING_PART) : NULL;

    if (!record)
        return 0;
    sign(&record->header, thread, 0);
    bpf_probe_read_kernel(thread->name, sizeof(thread->name), bpf_get_current_task_btf()->comm);
    __builtin_memcpy(record->words, thread->name, sizeof(record->words));
    ring_submit(record);
    return 0;
}

static __always_inline void follow_name(struct task_struct *current, struct traced_thread *thread)
{
    const u64 *name = (const u64 *)current->comm;

    if ((name[0] ^ thread->name[0]) | (name[1] ^ thread->name[1]))
        send_thread_name(thread);
}

/* `current` is the running task. */
static __always_inline struct traced_thread *thread_of(struct task_struct *current)
{
    struct traced_thread *thread =
        bpf_task_storage_get(&traced_threads, current, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (!thread)
        return NULL;
    if (!thread->tid) {
        thread->pid = task_pid(current);
        thread->tid = task_tid(current);
    }
    follow_name(current, thread);
    return thread;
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
                                            struct scratch *scratch, enum ring_class class,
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

/* Of a typed pointer the verifier lets only the distance to another one be a number. */
static __always_inline u64 address_of(void *pointer, struct task_struct *task, const bool is_typed)
{
    u64 number = (u64)pointer;

    if (is_typed)
        asm volatile("%0 -= %1" : "+r"(number) : "r"(task));
    return number;
}

static __always_inline u32 find_signature(struct task_struct *task, u32 fd, u64 salt,
                                          const bool is_typed)
{
    const u64 odd = 0x9e3779b97f4a7c15ULL;
    struct file *file = find_file(task, fd, is_typed);
    void *path[2] = {0};
    u64 sum = salt;

    if (file) {
        if (is_typed) {
            path[0] = file->f_path.mnt;
            path[1] = file->f_path.dentry;
        } else {
            bpf_core_read(path, sizeof(path), &file->f_path);
        }

        struct dentry___hashed *dentry = path[1];
        u64 name = is_typed ? (u64)dentry->d_name.len << 32 | dentry->d_name.hash
                            : BPF_CORE_READ(dentry, d_name.hash_len);
        /* Pipes and sockets have empty names, and differ only in their inodes. */
        if (!(name >> 32) || !(u32)name) {
            struct inode *inode = FIELD(is_typed, file, f_inode);

            name ^= FIELD(is_typed, inode, i_ino) * odd;
        }
        for (int i = 0; i < 2; i++)
            sum = sum * odd + address_of(path[i], task, is_typed);
        sum = sum * odd + name;
    }
    return (sum * odd + fd) * odd >> 32 | 1;
}

/* Changes when the descriptor is reopened or its file renamed. Addresses alone are soon reused. */
static __always_inline u32 signature_of(struct task_struct *task, u32 fd,
                                        const struct traced_thread *thread)
{
    return IN_CHEAPEST_FORM(find_signature, task, fd, thread->names_salt);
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

    if (op == CAPTURE_DISK)
        return capture_disk(id, (u64)file_of(task, value));

    /* First, so that a change in between shows as a change the next time. */
    u32 signature = signature_of(task, value, thread);
    u32 *named = &thread->named_files[value % NAMED_FILES];
    if (*named != signature && !capture_file(id, arg, value, (u64)file_of(task, value)))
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
static __always_inline void forget_names(struct traced_thread *thread)
{
    thread->names_salt++;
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

/* A running thread's registers may be those of a call that it has left. */
static __always_inline bool is_asleep_in_call(struct task_struct *task)
{
    return (task->__state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE)) && task->mm &&
           !(task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING)) &&
           arch_syscall_number((struct pt_regs *)bpf_task_pt_regs(task)) >= 0;
}

__noinline int capture_other_file(u32 id, u32 op, u32 arg, u64 files)
{
    struct scratch *scratch = scratch_of(id);
    struct fdtable *table = BPF_CORE_READ((struct files_struct *)files, fdt);
    u64 file = 0;

    if (!scratch || (op != CAPTURE_FILE && op != CAPTURE_FILE_CHANGING))
        return 0;

    u32 fd = scratch->values[arg & 7];
    if (fd < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
    return (int)fd >= 0 && capture_file(id, arg, fd, file);
}

/* Fills a scratch buffer for the call that another task is in. Its memory is out of reach. */
static __always_inline void capture_other_task(u32 id, struct scratch *scratch,
                                               struct task_struct *task, u32 index)
{
    const volatile struct capture_step *step = plan_of(index)->on_entry;

    arch_syscall_args((struct pt_regs *)bpf_task_pt_regs(task), index >= CALL_NUMBERS,
                      scratch->values);
    scratch->used_bytes = 0;
    scratch->other_fs = task->fs;
    for (int i = 0; i < ENTRY_STEPS; i++)
        capture_other_file(id, step[i].op, step[i].arg, (u64)BPF_CORE_READ(task, files));
}
