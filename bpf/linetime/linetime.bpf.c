/*
 * What linetime's targets write to their stdout and stderr, and for --explain their threads' turns
 * on the CPUs. A syscall is described only if its thread sleeps in it, so the others cost little.
 */
#include "bpf/calls/calls.bpf.h"
#include "bpf/linetime/linetime.h"
#include "bpf/core/syscall_hooks.bpf.h"

#define MEMORY_DEVICES_MAJOR 1
/* Where shells keep their real stdout while a builtin is redirected. */
#define FIRST_SAVED_FD 10
#define LAST_SAVED_FD 15
#define MAX_PIECES 2048

const volatile struct linetime_config linetime_config;
struct write_losses write_losses;
bool is_in_gap;

/* The files that count as the targets' output, whichever process writes to them. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, u64);
    __type(value, u8);
} outputs SEC(".maps");

/* Stands in for the state that calls.bpf.h keeps per thread: the scheduler may not allocate it. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct traced_thread);
} nameless_threads SEC(".maps");

static __always_inline u8 role_of(u32 index)
{
    return linetime_config.roles[at_most(index, CALL_INDEXES - 1)];
}

static __always_inline u64 key_of(struct file *file)
{
    struct inode *inode = BPF_CORE_READ(file, f_inode);

    /* That stdout is /dev/null does not make output of all that is thrown away. */
    if (BPF_CORE_READ(inode, i_rdev) >> 20 == MEMORY_DEVICES_MAJOR)
        return (u64)file;
    return file_key(BPF_CORE_READ(inode, i_sb, s_dev), BPF_CORE_READ(inode, i_ino));
}

static __always_inline bool is_known(u64 key)
{
    return bpf_map_lookup_elem(&outputs, &key);
}

static __always_inline void add_output(u64 key)
{
    u8 value = 0;

    if (key)
        bpf_map_update_elem(&outputs, &key, &value, BPF_ANY);
}

static __always_inline bool was_named(struct task_struct *task)
{
    u32 pid = task_pid(task);

    if (core_config.name.accepts || core_config.target_mode == TARGET_CGROUP)
        return !is_target(task->real_parent);
    return bpf_map_lookup_elem(&target_roots, &pid);
}

/* The file's key if the descriptor leads to the output, else 0. */
static __always_inline u64 output_key(struct task_struct *task, u32 fd)
{
    struct file *file = file_of(task, fd);
    u64 key = key_of(file);

    if (is_known(key))
        return key;
    /* The process has reopened its log, unless it is a shell in the midst of "echo > file". */
    if ((fd != 1 && fd != 2) || !was_named(task))
        return 0;
    for (u32 saved = FIRST_SAVED_FD; saved <= LAST_SAVED_FD; saved++)
        if (is_known(key_of(file_of(task, saved))))
            return 0;
    add_output(key);
    return key;
}

static __always_inline u64 written_key(struct task_struct *task, struct pt_regs *regs, u32 index,
                                       u64 *args)
{
    u8 role = role_of(index);

    if (role == ROLE_NONE || role > ROLE_COPY_TO_THIRD_ARG)
        return 0;
    arch_syscall_args(regs, index >= CALL_NUMBERS, args);
    if (role == ROLE_COPY_TO_THIRD_ARG)
        args[0] = args[2];
    return output_key(task, args[0]);
}

/* How far the copy of one write has come. */
struct copy {
    u64 key, left_bytes;
    u64 address, buffer_bytes;
    u64 vector;
    u32 vector_index, piece, is_compat, fd;
};

static __always_inline struct write_record *reserve_piece(const char *address, u64 size_bytes)
{
    u32 room_bytes;

    /* A reservation's size must be a constant to the verifier. */
    if (size_bytes <= 128)
        asm volatile("%0 = 128" : "=r"(room_bytes));
    else if (size_bytes <= 768)
        asm volatile("%0 = 768" : "=r"(room_bytes));
    else
        asm volatile("%0 = %1" : "=r"(room_bytes) : "i"(WRITE_PIECE_BYTES));

    struct write_record *record =
        ring_reserve(RECORD_WRITE, sizeof(*record) + room_bytes, RING_PART);
    if (record && bpf_probe_read_user(record + 1, at_most(size_bytes, room_bytes), address)) {
        ring_discard(record);
        return NULL;
    }
    return record;
}

/* Returns whether to go on. */
__noinline int send_piece(struct copy *copy)
{
    if (!copy || !copy->left_bytes)
        return false;
    if (!copy->buffer_bytes) {
        copy->address = read_user_word(copy->vector, copy->vector_index++, copy->is_compat);
        copy->buffer_bytes = read_user_word(copy->vector, copy->vector_index++, copy->is_compat);
    }

    u64 size_bytes = at_most(at_most(copy->buffer_bytes, copy->left_bytes), WRITE_PIECE_BYTES);
    if (!size_bytes)
        return true;

    struct write_record *record = reserve_piece((const char *)copy->address, size_bytes);
    if (!record)
        return false;

    struct task_struct *task = bpf_get_current_task_btf();
    record->header.pid = task_pid(task);
    record->header.tid = task->pid;
    record->header.sequence = copy->piece++;
    record->header.detail = copy->fd;
    record->losses = write_losses;
    record->file_key = copy->key;
    record->size_bytes = size_bytes;
    ring_submit(record);
    if (is_in_gap)
        is_in_gap = false;
    copy->address += size_bytes;
    copy->buffer_bytes -= size_bytes;
    copy->left_bytes -= size_bytes;
    return true;
}

/* On return, the pages are present and it is known how much was taken. */
static __always_inline void on_write_done(struct task_struct *task, struct pt_regs *regs,
                                          long result)
{
    u32 index = index_of(task, arch_syscall_number(regs));
    u64 args[CALL_ARGS], key = (int)result > 0 ? written_key(task, regs, index, args) : 0;
    u8 role = role_of(index);

    if (!key)
        return;

    struct copy copy = {
        .key = key, .left_bytes = (u32)result, .is_compat = index >= CALL_NUMBERS, .fd = args[0]};
    copy.address = copy.vector = args[1];
    if (role == ROLE_WRITE)
        copy.buffer_bytes = copy.left_bytes;
    else if (role == ROLE_WRITE_MESSAGE)
        copy.vector = read_user_word(args[1], 2, copy.is_compat);
    if (role <= ROLE_WRITE_MESSAGE)
        for (int i = 0; i < MAX_PIECES && send_piece(&copy); i++)
            continue;
    if (!copy.left_bytes)
        return;
    if (!is_in_gap || linetime_config.dates_gaps_by_end)
        write_losses.gap_ns = bpf_ktime_get_ns();
    is_in_gap = true;
    atomic_add(&write_losses.size_bytes, copy.left_bytes);
}

static __always_inline void send_plain(struct task_struct *task, u8 type, u32 detail)
{
    struct record *record = ring_reserve(type, sizeof(*record), RING_EVENT);

    if (!record)
        return;
    record->tid = task->pid;
    record->detail = detail;
    ring_submit(record);
}

/* With -- CMD we read the text ourselves, maybe before the write returns, and need only know who.
 */
static __always_inline void on_write_begun(struct task_struct *task, struct pt_regs *regs,
                                           long number)
{
    u64 args[CALL_ARGS];

    if (written_key(task, regs, index_of(task, number), args))
        send_plain(task, RECORD_WILL_WRITE, 0);
}

SYSCALL_EXIT_HOOK(on_write_done)
SYSCALL_ENTER_HOOK(on_write_begun)

/* A process may change its output, and then leave the writing to its children. */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(follow_outputs, struct task_struct *parent)
{
    if (is_target(parent) && was_named(parent)) {
        output_key(parent, 1);
        output_key(parent, 2);
    }
    return 0;
}

static __always_inline void send_thread(struct task_struct *task, u32 creator_tid)
{
    struct thread_record *record = ring_reserve(RECORD_THREAD, sizeof(*record), RING_NOTE);

    if (!record)
        return;
    record->header.pid = task_pid(task);
    record->header.tid = task->pid;
    record->header.detail = creator_tid;
    record->parent_pid = task_pid(task->real_parent);
    record->is_leader = task->pid == task->tgid;
    record->is_running = task->__state == TASK_RUNNING;
    bpf_probe_read_kernel(record->comm, sizeof(record->comm), task->comm);
    ring_submit(record);
}

/* The index of the call that the task is in, or -1. A fault or an interrupt leaves no number. */
static __always_inline int call_of(struct task_struct *task)
{
    long number = arch_syscall_number((struct pt_regs *)bpf_task_pt_regs(task));

    return number < 0 || (task->flags & PF_IO_WORKER) ? -1 : (int)index_of(task, number);
}

static __always_inline struct scratch *begin_call(struct task_struct *task, u32 id, u32 index)
{
    struct scratch *scratch = scratch_of(id);

    if (!scratch)
        return NULL;
    arch_syscall_args((struct pt_regs *)bpf_task_pt_regs(task), index >= CALL_NUMBERS,
                      scratch->values);
    scratch->values[CALL_RESULT] = ~0ULL;
    scratch->used_bytes = 0;
    return scratch;
}

static __always_inline void send_call(struct task_struct *task, u8 type, u32 index,
                                      struct scratch *scratch)
{
    struct call_entry entry = {.header = {.type = type, .tid = task->pid, .detail = index},
                               .item_bytes = scratch->used_bytes,
                               .number = index % CALL_NUMBERS};
    u64 last_ns = 0;

    __builtin_memcpy(entry.args, scratch->values, sizeof(entry.args));
    send_with_items(&entry.header, sizeof(entry), scratch, RING_EVENT, &last_ns);
}

static __always_inline u32 count_bits(u64 bits)
{
    bits -= bits >> 1 & 0x5555555555555555ULL;
    bits = (bits & 0x3333333333333333ULL) + (bits >> 2 & 0x3333333333333333ULL);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0fULL) * 0x0101010101010101ULL >> 56;
}

static __always_inline void pick_polled(u64 *args, u8 role)
{
    u64 reading = 0, writing = 0;
    int fd = -1;

    if (role == ROLE_POLL && (u32)args[1]) {
        if (bpf_probe_read_user(&fd, sizeof(fd), (void *)args[0]))
            fd = -1;
    } else if (role == ROLE_SELECT && (u32)args[0] <= 64) {
        bpf_probe_read_user(&reading, sizeof(reading), (void *)args[1]);
        bpf_probe_read_user(&writing, sizeof(writing), (void *)args[2]);

        u64 set = (u32)args[0] ? (reading | writing) & ~0ULL >> (64 - (u32)args[0]) : 0;
        fd = set ? (int)count_bits((set & -set) - 1) : -1;
        args[1] = count_bits(set);
    }
    args[0] = fd;
}

static __always_inline bool is_in_iowait(struct task_struct *task)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): inside libbpf's macro */
    return BPF_CORE_READ_BITFIELD(task, in_iowait);
}

static __always_inline void send_sleep(struct task_struct *task, u32 index)
{
    u32 first = 0;
    struct traced_thread *thread = bpf_map_lookup_elem(&nameless_threads, &first);
    struct scratch *scratch = begin_call(task, SCRATCH_ENTRY, index);

    if (!thread || !scratch)
        return;
    if (role_of(index) >= ROLE_POLL)
        pick_polled(scratch->values, role_of(index));
    __builtin_memset(thread->named_files, 0, sizeof(thread->named_files));
    run_steps(SCRATCH_ENTRY, plan_of(index)->on_entry, ENTRY_STEPS, index, thread);
    send_call(task, is_in_iowait(task) ? RECORD_WAITS_FOR_DISK : RECORD_SLEEPS_IN_CALL, index,
              scratch);
}

static __always_inline bool is_asleep(u32 state)
{
    return state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(explain_switch, bool is_preempted, struct task_struct *previous,
             struct task_struct *next)
{
    if (is_target(previous)) {
        u32 state = previous->__state;
        int index = call_of(previous);

        if (is_preempted || state == TASK_RUNNING)
            send_plain(previous, RECORD_PAUSES, PAUSE_PREEMPTED);
        else if (state & TASK_DEAD)
            send_plain(previous, RECORD_PAUSES, PAUSE_DEAD);
        else if (index >= 0 && is_asleep(state))
            send_sleep(previous, index);
        else
            send_plain(previous, RECORD_PAUSES, is_in_iowait(previous) ? PAUSE_DISK : PAUSE_OTHER);
    }
    if (is_target(next))
        send_plain(next, RECORD_RUNS, 0);
    return 0;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(explain_wake, struct task_struct *task)
{
    if (!is_target(task))
        return 0;

    struct task_struct *waker = current_target();
    struct wake_record *record = ring_reserve(RECORD_WOKEN, sizeof(*record), RING_EVENT);
    if (!record)
        return 0;
    record->header.tid = task->pid;
    record->waker_call = -1;
    if (waker) {
        record->header.detail = waker->pid;
        record->waker_call = waker->flags & PF_EXITING ? WAKER_EXITS : call_of(waker);
    }
    ring_submit(record);
    return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(explain_fork, struct task_struct *parent, struct task_struct *child)
{
    if (is_target(child))
        send_thread(child, parent->pid);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(explain_exec, struct task_struct *task, int old_tid)
{
    if (is_target(task))
        send_thread(task, old_tid == task->pid ? 0 : old_tid);
    return 0;
}

/* Another task's memory is out of reach here, so only a descriptor is named. */
static __always_inline void send_found_asleep(struct task_struct *task, u32 index)
{
    struct scratch *scratch = begin_call(task, SCRATCH_EXIT, index);
    u8 op = plan_of(index)->on_entry[0].op;

    if (!scratch)
        return;
    if (role_of(index) >= ROLE_POLL)
        scratch->values[0] = -1;
    else if ((op == CAPTURE_FILE || op == CAPTURE_FILE_CHANGING) &&
             !plan_of(index)->on_entry[0].arg)
        capture_file(SCRATCH_EXIT, 0, scratch->values[0], (u64)file_of(task, scratch->values[0]));
    send_call(task, RECORD_FOUND_IN_CALL, index, scratch);
}

/* Runs once, as the trace of running processes begins. */
SEC("iter/task")
int find_targets(struct bpf_iter__task *ctx)
{
    struct task_struct *task = ctx->task;

    if (!task || task->exit_state || !is_target(task))
        return 0;
    if (was_named(task)) {
        add_output(key_of(file_of(task, 1)));
        add_output(key_of(file_of(task, 2)));
    }
    if (!linetime_config.explains)
        return 0;
    send_thread(task, 0);

    int index = call_of(task);
    if (index >= 0 && is_asleep(task->__state))
        send_found_asleep(task, index);
    return 0;
}
