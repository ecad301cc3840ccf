/* The programs that trace requests. All their names, and their maps', start with "request". */
#pragma once

#include "bpf/core/syscall_hooks.bpf.h"
#include "bpf/requests/openssl.bpf.h"
#include "bpf/stacks/ticks.bpf.h"

#define RECEIVE_OUT_OF_BAND 0x1
#define RECEIVE_PEEK 0x2
#define RECEIVE_TRUNCATE 0x20
#define RECEIVE_ERROR_QUEUE 0x2000
#define MAPS_CODE 0x4
#define SHUTDOWN_READING 0
#define ERROR_IN_PROGRESS (-115)

const volatile struct request_config request_config;

struct returned_call {
    u64 args[6];
    long result;
    u32 kind;
};

struct user_message {
    u64 name, name_bytes, vectors, vector_count;
};

static __always_inline u32 socket_call_kind(struct task_struct *task, unsigned long number)
{
    if (number >= REQUEST_SYSCALLS)
        return REQUEST_CALL_NONE;
    if (arch_in_compat_syscall(&task->thread_info))
        return REQUEST_CALL_32_BIT;
    return request_config.syscalls[bounded(number, REQUEST_SYSCALLS - 1)];
}

static __always_inline u64 receive_flags(const struct returned_call *call)
{
    u64 third = call->args[2], fourth = call->args[3];

    return call->kind == REQUEST_CALL_RECVFROM  ? fourth
           : call->kind == REQUEST_CALL_RECVMSG ? third
                                                : 0;
}

static __always_inline void locate_bytes(struct request_thread *thread,
                                         const struct returned_call *call)
{
    struct user_message message;

    thread->buffer = thread->vectors = 0;
    if (receive_flags(call) & RECEIVE_TRUNCATE)
        return;
    switch (call->kind) {
    case REQUEST_CALL_READ:
    case REQUEST_CALL_RECVFROM:
    case REQUEST_CALL_WRITE:
        thread->buffer = call->args[1];
        break;
    case REQUEST_CALL_READV:
    case REQUEST_CALL_WRITEV:
        thread->vectors = call->args[1];
        thread->vector_count = call->args[2];
        break;
    case REQUEST_CALL_RECVMSG:
    case REQUEST_CALL_SENDMSG:
        bpf_probe_read_user(&message, sizeof(message), (void *)call->args[1]);
        thread->vectors = message.vectors;
        thread->vector_count = message.vector_count;
        break;
    default:
        break;
    }
    /* There is nothing to gather from one iovec, so a copy is saved. */
    if (thread->vectors && thread->vector_count == 1) {
        thread->buffer = read_user_u64(thread->vectors);
        thread->vectors = 0;
    }
}

static __always_inline u8 first_verdict(struct file *file)
{
    return is_stream(sock_of(file)) ? VERDICT_NONE : VERDICT_IRRELEVANT;
}

/* `thread` is NULL if this is its first. */
__noinline int take_socket_call(struct request_thread *thread, const struct returned_call *call,
                                u32 fd, u32 is_write)
{
    u64 connection = IN_CHEAPEST_FORM(find_socket_number, fd);

    if (!call || !connection)
        return 0;

    struct socket_state *state =
        bpf_map_lookup_elem(&request_sockets, &connection)
            ?: begin_connection(connection, first_verdict(file_at(fd)), false);
    if (!state || state->verdict == VERDICT_UNKNOWN || state->verdict == VERDICT_IRRELEVANT)
        return 0;
    if (!thread) {
        thread = request_thread_of(bpf_get_current_task_btf());
        if (!thread) {
            state->losses++;
            ring_count_lost(RING_EVENT);
            return 0;
        }
        update_clocks(thread);
    }
    locate_bytes(thread, call);
    thread->facts.connection = connection;
    thread->facts.size_bytes = call->result;
    thread->fd = fd;
    thread->is_write = is_write;
    thread->is_tls = false;
    return take_transfer(thread, state);
}

__noinline int take_new_socket(u32 fd)
{
    struct file *file = file_at(fd);
    u64 connection = socket_number(file);

    if (!connection)
        return 0;

    struct socket_state *state = begin_connection(connection, first_verdict(file), true);
    struct request_thread *thread = request_thread_find(bpf_get_current_task_btf());
    if (state && thread) {
        state->opened_for = thread->serving;
        thread->served_fd = 0;
    }
    return 0;
}

__noinline int announce_unseen(u32 verdict)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct request_thread *thread = request_thread_of(task);

    if (!thread || thread->unseen_verdict == verdict)
        return 0;

    struct connection_record *record = reserve_verdict(thread, verdict);
    if (record) {
        thread->unseen_verdict = verdict;
        ring_submit(record);
    }
    return 0;
}

/* An event loop that sleeps here has nothing to do, and so holds no request up. */
static __always_inline void begin_poll(struct request_thread *thread)
{
    update_clocks(thread);
    thread->asleep_before_poll_ns = thread->clocks.asleep_ns;
    thread->serving = thread->served_fd = 0;
    thread->is_polling = true;
}

static __always_inline void end_poll(struct request_thread *thread)
{
    thread->clocks.idle_ns += thread->clocks.asleep_ns - thread->asleep_before_poll_ns;
    thread->facts.polled = thread->clocks;
    thread->facts.polled_ns = bpf_ktime_get_ns();
    thread->is_polling = false;
}

static __always_inline void on_socket_call_entry(struct task_struct *task, struct pt_regs *regs,
                                                 long number)
{
    u32 kind = socket_call_kind(task, number);
    u64 args[6];

    if (kind == REQUEST_CALL_POLL) {
        struct request_thread *thread = request_thread_find(task);

        if (thread)
            begin_poll(thread);
    } else if (kind >= REQUEST_CALL_IO_URING) {
        announce_unseen(kind == REQUEST_CALL_IO_URING ? VERDICT_IO_URING : VERDICT_32_BIT);
    } else if (kind == REQUEST_CALL_CLOSE) {
        arch_syscall_args(regs, false, args);

        /* A child that closes what it inherited ends nothing. */
        struct file *file = file_at(args[0]);
        u64 connection = socket_number(file);
        if (connection && is_last_reference(file))
            end_connection(connection);
    } else if (kind >= REQUEST_CALL_WRITE) {
        struct request_thread *thread = request_thread_of(task);

        /* Inside OpenSSL, the write began with the function. */
        if (!thread || thread->tls_session)
            return;
        /* Only a client's write needs its start, and reading the clock is dear. */
        arch_syscall_args(regs, false, args);
        if (thread->served_fd == (u32)args[0] + 1)
            thread->write_began_ns = 0;
        else
            begin_write(thread);
    }
}

static __always_inline void on_socket_call_return(struct task_struct *task, struct pt_regs *regs,
                                                  long result)
{
    u32 kind = socket_call_kind(task, arch_syscall_number(regs));
    struct request_thread *thread = request_thread_find(task);

    if (thread) {
        send_sleepers_stack(thread);
        if (thread->is_polling)
            end_poll(thread);
    }
    if (!kind || kind >= REQUEST_CALL_CLOSE || (result < 0 && result != ERROR_IN_PROGRESS))
        return;

    struct returned_call call = {.result = result, .kind = kind};
    arch_syscall_args(regs, false, call.args);
    if (kind == REQUEST_CALL_ACCEPT || kind == REQUEST_CALL_CONNECT) {
        take_new_socket(kind == REQUEST_CALL_ACCEPT ? (u64)result : call.args[0]);
    } else if (kind == REQUEST_CALL_MMAP) {
        if (call.args[2] & MAPS_CODE)
            note_code_mapped(call.args[4]);
    } else if (kind == REQUEST_CALL_SHUTDOWN) {
        if ((int)call.args[1] != SHUTDOWN_READING)
            take_socket_call(thread, &call, call.args[0], true);
    } else if (kind >= REQUEST_CALL_WRITE) {
        if (result <= 0)
            return;
        take_socket_call(thread, &call, call.args[0], kind != REQUEST_CALL_SPLICE);
        if (kind == REQUEST_CALL_SPLICE)
            take_socket_call(thread, &call, call.args[2], true);
    } else if (result > 0 || (!result && (call.args[2] || kind == REQUEST_CALL_RECVMSG))) {
        if (!(receive_flags(&call) & (RECEIVE_OUT_OF_BAND | RECEIVE_PEEK | RECEIVE_ERROR_QUEUE)))
            take_socket_call(thread, &call, call.args[0], false);
    }
}

SYSCALL_HOOKS_NAMED(requests, on_socket_call_entry, on_socket_call_return)

SEC("tp_btf/sched_process_exit")
int BPF_PROG(requests_exit, struct task_struct *task)
{
    if (!is_target(task))
        return 0;

    struct request_thread *thread = request_thread_find(task);
    bool is_last = !task->signal->live.counter;
    if (!is_last && !(thread && thread->last_ns))
        return 0;

    struct record *record = ring_reserve(RECORD_REQUESTS_EXIT, sizeof(*record), RING_NOTE);
    if (record) {
        record->pid = task_pid(task);
        record->tid = task_tid(task);
        record->detail = is_last;
        ring_submit(record);
    }
    return 0;
}

/* The child needs probes of its own on OpenSSL. */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(requests_fork, struct task_struct *parent, struct task_struct *child)
{
    if (child->tgid == parent->tgid || !is_target(child))
        return 0;

    struct record *record = ring_reserve(RECORD_REQUESTS_FORK, sizeof(*record), RING_NOTE);
    if (record) {
        record->pid = task_pid(parent);
        record->tid = task_tid(parent);
        record->detail = task_pid(child);
        record->wakes_consumer = true;
        ring_submit(record);
    }
    return 0;
}
