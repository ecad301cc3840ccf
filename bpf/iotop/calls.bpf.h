/* Logical I/O by syscall, Linux AIO included. */
#pragma once

#include "bpf/iotop/files.bpf.h"
#include "bpf/iotop/titles.bpf.h"
#include "bpf/core/files.bpf.h"
#include "bpf/core/syscall_hooks.bpf.h"

/* One call carries at most this many messages or AIO requests, squared. */
#define BATCH_STEP 64

/* Terminals have a dozen major numbers, but each one's private data points back at its file. */
static __always_inline bool is_terminal(struct file *file, const bool is_typed)
{
    struct tty_file_private *private = FIELD(is_typed, file, private_data);

    return private && bpf_core_type_exists(struct tty_file_private) &&
           BPF_CORE_READ(private, file) == file;
}

static __always_inline u64 type_of(struct file *file, const bool is_typed)
{
    if (!file)
        return IO_OTHER;

    struct inode *inode = FIELD(is_typed, file, f_inode);
    switch (FIELD(is_typed, inode, i_mode) & S_IFMT) {
    case S_IFREG:
        /* Recent kernels give an eventfd and its kin this mode too. */
        return FIELD(is_typed, (struct inode___io *)inode, i_flags) & S_ANON_INODE ? IO_OTHER
                                                                                   : IO_FILE;
    case S_IFBLK:
        return IO_FILE;
    case S_IFSOCK:
        return IO_SOCKET;
    case S_IFIFO:
        return IO_PIPE;
    case S_IFCHR:
        return is_terminal(file, is_typed) ? IO_TTY : IO_OTHER;
    default:
        return IO_OTHER;
    }
}

/* Some verifiers refuse a typed pointer where a function takes a number. */
static __always_inline u64 as_number(const void *pointer)
{
    u64 number = 0;

    bpf_probe_read_kernel(&number, sizeof(number), &pointer);
    return number;
}

static __always_inline void count_typed(struct task_struct *task, struct file *file, u64 type,
                                        u64 direction, u64 size_bytes)
{
    struct io_thread *thread = io_thread_of(task);
    u64 at = COUNT_BYTES(type, direction);

    OPAQUE(at);
    if (!thread || at >= COUNT_DISK_READ_BYTES)
        return;
    thread->counts.of[at] += size_bytes;
    thread->counts.of[at + 1]++;
    if (counts_files())
        count_by_file(as_number(file), 0, type, direction, size_bytes);
}

/* The running thread moved `size_bytes`. Plain reads and writes have their own inlined copy. */
__noinline int count_transfer(u64 file, u64 direction, u64 size_bytes)
{
    count_typed(bpf_get_current_task_btf(), (void *)file, type_of((void *)file, false), direction,
                size_bytes);
    return 0;
}

/* Inlined, because the way to a path from an AIO event takes all eight frames that BPF has. */
static __always_inline void count_fd(u32 fd, u64 direction, u64 size_bytes)
{
    count_transfer((u64)file_of(bpf_get_current_task_btf(), fd), direction, size_bytes);
}

/* `file` may be 0. */
__noinline int count_sync(u64 file, bool is_timed)
{
    struct io_thread *thread = io_thread_of(bpf_get_current_task_btf());
    u64 duration_ns = 0;

    if (!thread)
        return 0;
    if (is_timed) {
        duration_ns = thread->syncs_since_ns ? bpf_ktime_get_ns() - thread->syncs_since_ns : 0;
        thread->syncs_since_ns = 0;
        thread->counts.of[COUNT_TIMED_SYNCS]++;
        thread->counts.of[COUNT_SYNC_NS] += duration_ns;
    }
    thread->counts.of[COUNT_SYNCS]++;
    if (file && counts_files())
        count_by_file(file, 0, IO_FILE, FILE_SYNC_NS, duration_ns);
    return 0;
}

struct aio_key {
    u64 iocb, data;
    u64 tgid;
};

struct aio_request {
    u32 fd, opcode;
};

/* A program may reuse a control block as soon as it is submitted. Entries are left to age out. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, struct aio_key);
    __type(value, struct aio_request);
} aio_requests SEC(".maps");

static __always_inline void note_aio(u64 address, bool is_compat)
{
    struct aio_key key = {.tgid = bpf_get_current_pid_tgid() >> 32};
    struct iocb_head iocb;

    if (bpf_probe_read_user(&key.iocb, is_compat ? 4 : 8, (void *)address) ||
        bpf_probe_read_user(&iocb, sizeof(iocb), (void *)key.iocb))
        return;
    key.data = iocb.data;
    bpf_map_update_elem(&aio_requests, &key, &(struct aio_request){iocb.fd, iocb.opcode}, BPF_ANY);
}

/*
 * Another thread may reap a request before io_submit has returned and noted it, so the control
 * block itself is believed first if it is plainly still the same.
 */
static __always_inline bool find_aio(const struct aio_event *event, struct aio_request *request)
{
    struct aio_key key = {event->iocb, event->data, bpf_get_current_pid_tgid() >> 32};
    const struct aio_request *noted = bpf_map_lookup_elem(&aio_requests, &key);
    struct iocb_head iocb;
    bool may_be_intact =
        !bpf_probe_read_user(&iocb, sizeof(iocb), (void *)event->iocb) && iocb.data == event->data;

    if (may_be_intact && (event->data || !noted))
        *request = (struct aio_request){iocb.fd, iocb.opcode};
    else if (noted)
        *request = *noted;
    return may_be_intact || noted;
}

static __always_inline void count_aio(u64 address)
{
    struct aio_event event;
    struct aio_request request;

    if (bpf_probe_read_user(&event, sizeof(event), (void *)address) ||
        !find_aio(&event, &request)) {
        io_count_unknown(1);
        return;
    }
    if (event.result < 0)
        return;
    if (request.opcode == IOCB_CMD_PREAD || request.opcode == IOCB_CMD_PREADV)
        count_fd(request.fd, IO_READ, event.result);
    else if (request.opcode == IOCB_CMD_PWRITE || request.opcode == IOCB_CMD_PWRITEV)
        count_fd(request.fd, IO_WRITE, event.result);
    else if (request.opcode == IOCB_CMD_FSYNC || request.opcode == IOCB_CMD_FDSYNC)
        count_sync((u64)file_of(bpf_get_current_task_btf(), request.fd), false);
}

/* The size that the kernel left in a struct mmsghdr, after its seven words. */
static __always_inline u32 message_bytes(u64 address, bool is_compat)
{
    u32 size_bytes = 0;

    if (bpf_probe_read_user(&size_bytes, 4, (void *)address + (is_compat ? 28 : 56)))
        io_count_unknown(1);
    return size_bytes;
}

/* Handles one element of a call's array, and returns its bytes if it is a message. */
__noinline int batch_item(u32 kind, u64 array, u64 index)
{
    bool is_compat = arch_in_compat_syscall(&bpf_get_current_task_btf()->thread_info);

    if (kind == CALL_AIO_SUBMIT)
        note_aio(array + index * (is_compat ? 4 : 8), is_compat);
    else if (kind == CALL_AIO_REAP)
        count_aio(array + index * sizeof(struct aio_event));
    else
        return message_bytes(array + index * (is_compat ? 32 : 64), is_compat);
    return 0;
}

/* Two short loops, since the verifier walks every turn of one and bpf_loop needs 5.17. */
__noinline long batch_part(u32 kind, u64 array, u64 first, u64 count)
{
    u64 total_bytes = 0;

#pragma nounroll
    for (u64 i = 0; i < BATCH_STEP && first + i < count; i++)
        total_bytes += (u32)batch_item(kind, array, first + i);
    return total_bytes;
}

__noinline long batch(u32 kind, u64 array, u64 count)
{
    u64 total_bytes = 0;

#pragma nounroll
    for (u64 first = 0; first < BATCH_STEP * BATCH_STEP && first < count; first += BATCH_STEP)
        total_bytes += batch_part(kind, array, first, count);
    if (kind == CALL_AIO_REAP && count > BATCH_STEP * BATCH_STEP)
        io_count_unknown(count - BATCH_STEP * BATCH_STEP);
    return total_bytes;
}

/* Replaces socketcall's arguments with those of the call that it stands for. */
static __always_inline u32 unwrap_socketcall(u64 *args)
{
    u32 call = args[0], words[4], kind;

    if (call == SYS_SEND || call == SYS_SENDTO || call == SYS_SENDMSG)
        kind = CALL_WRITE;
    else if (call == SYS_RECV || call == SYS_RECVFROM)
        kind = CALL_RECVFROM;
    else if (call == SYS_RECVMSG)
        kind = CALL_RECVMSG;
    else if (call == SYS_RECVMMSG || call == SYS_SENDMMSG)
        kind = call == SYS_RECVMMSG ? CALL_RECVMMSG : CALL_SENDMMSG;
    else
        return CALL_NONE;

    words[3] = 0;
    if (bpf_probe_read_user(words, call == SYS_SENDMSG || call == SYS_RECVMSG ? 12 : 16,
                            (void *)args[1])) {
        io_count_unknown(1);
        return CALL_NONE;
    }
    for (int i = 0; i < 4; i++)
        args[i] = words[i];
    return kind;
}

static __always_inline void read_args(struct task_struct *task, u64 *args)
{
    arch_syscall_args((struct pt_regs *)bpf_task_pt_regs(task),
                      arch_in_compat_syscall(&task->thread_info), args);
}

#define NO_FD (-1L)

struct transfer {
    long from_fd, to_fd;
};

/* A peek moves nothing: the same bytes are received again. */
static __always_inline struct transfer reception(u32 fd, u64 flags)
{
    return (struct transfer){flags & MSG_PEEK ? NO_FD : fd, NO_FD};
}

static __always_inline struct transfer transfer_of(struct task_struct *task, u32 kind,
                                                   const u64 *args)
{
    u32 first = args[0];

    switch (kind) {
    case CALL_WRITE:
    case CALL_SENDMMSG:
        return (struct transfer){NO_FD, first};
    case CALL_RECVFROM:
    case CALL_RECVMMSG:
        return reception(first, args[3]);
    case CALL_RECVMSG:
        return reception(first, args[2]);
    case CALL_SENDFILE:
        return (struct transfer){(u32)args[1], first};
    case CALL_SPLICE:
        return (struct transfer){first, (u32)args[2]};
    case CALL_TEE:
        return (struct transfer){first, (u32)args[1]};
    case CALL_VMSPLICE: {
        struct file___io *pipe = (void *)file_of(task, first);

        if (BPF_CORE_READ(pipe, f_mode) & FMODE_WRITE)
            return (struct transfer){NO_FD, first};
        return (struct transfer){first, NO_FD};
    }
    default:
        return (struct transfer){NO_FD, NO_FD};
    }
}

__noinline int leave_rare_call(u32 kind, long result)
{
    struct task_struct *task = bpf_get_current_task_btf();
    u64 args[6], size_bytes = result;

    read_args(task, args);
    /* A sync that fails may still have taken long. */
    if ((kind == CALL_SYNC_FILE || kind == CALL_SYNC) && result != -EBADF && result != -EINVAL)
        return count_sync(kind == CALL_SYNC_FILE ? (u64)file_of(task, args[0]) : 0, true);
    if (result < 0)
        return 0;
    if (kind == CALL_SOCKETCALL)
        kind = unwrap_socketcall(args);
    if (kind == CALL_AIO_SUBMIT || kind == CALL_AIO_REAP)
        batch(kind, kind == CALL_AIO_SUBMIT ? args[2] : args[3], result);
    else if (kind == CALL_RECVMMSG || kind == CALL_SENDMMSG)
        size_bytes = batch(kind, args[1], result);
    else if (kind == CALL_RECVFROM && size_bytes > args[2]) /* MSG_TRUNC */
        size_bytes = args[2];

    struct transfer transfer = transfer_of(task, kind, args);
    if (transfer.from_fd != NO_FD)
        count_fd(transfer.from_fd, IO_READ, size_bytes);
    if (transfer.to_fd != NO_FD)
        count_fd(transfer.to_fd, IO_WRITE, size_bytes);
    return 0;
}

static __always_inline void count_plain_call(struct task_struct *task, u32 fd, u64 direction,
                                             u64 size_bytes, const bool is_typed)
{
    struct file *file = find_file(task, fd, is_typed);

    count_typed(task, file, type_of(file, is_typed), direction, size_bytes);
}

/* Runs after every syscall of every target: this is the cost that users see. */
static __always_inline void leave_call(struct task_struct *task, struct pt_regs *regs, long result)
{
    bool is_compat = arch_in_compat_syscall(&task->thread_info);
    u32 kind = kind_of(arch_syscall_number(regs), is_compat);
    u64 direction = kind == CALL_READ ? IO_READ : IO_WRITE, args[6];

    if (kind > CALL_WRITE) {
        leave_rare_call(kind, result);
    } else if (kind && result >= 0) {
        arch_syscall_args(regs, is_compat, args);
        IN_CHEAPEST_FORM(count_plain_call, task, args[0], direction, result);
    }
}

SYSCALL_EXIT_HOOK(leave_call)

/* Loaded only where sched_process_exit comes too late to read the command line. */
static __always_inline void enter_call(struct task_struct *task, struct pt_regs *regs, long number)
{
    if (kind_of(number, arch_in_compat_syscall(&task->thread_info)) == CALL_EXIT_GROUP)
        send_title(task);
}

SYSCALL_ENTER_HOOK(enter_call)
