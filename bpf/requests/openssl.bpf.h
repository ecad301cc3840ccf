/* The plain text of TLS, from the entries and the returns of OpenSSL's functions. */
#pragma once

#include "bpf/core/arch.bpf.h"
#include "bpf/requests/transfers.bpf.h"

#define NO_DESCRIPTOR 0xffffffffU

/* Sessions share the map of sockets. No inode number has the top bit. */
static __always_inline u64 session_number(u64 address, u32 pid)
{
    return (address * 0x9e3779b97f4a7c15ULL + pid) | 1ULL << 63;
}

/*
 * Whether the last socket to move TLS is this session's. A program that encrypts in memory, as
 * Node.js does, writes only after SSL_write has returned, so it may well be another's.
 */
__noinline int is_sessions_socket(const struct request_thread *thread)
{
    if (!thread)
        return false;
    if (thread->tls_fd_session == thread->facts.connection)
        return true;

    u64 number = socket_number(file_at(thread->fd));
    const struct socket_state *socket = bpf_map_lookup_elem(&request_sockets, &number);
    return socket && socket->counted_as == VERDICT_TLS && (socket->is_fresh || !thread->is_write);
}

__noinline int find_sessions_socket(struct request_thread *thread, struct socket_state *state)
{
    if (!thread || !state)
        return 0;
    if (!is_sessions_socket(thread)) {
        thread->fd = NO_DESCRIPTOR;
        return 0;
    }

    struct connection_record *record =
        state->is_announced ? reserve_verdict(thread, VERDICT_SOCKET_FOUND) : NULL;
    if (record) {
        record->connection = thread->facts.connection;
        add_socket_facts(record, thread, state);
        state->has_socket = true;
        ring_submit(record);
    }
    return 0;
}

static __always_inline void openssl_returns(struct request_thread *thread, u32 function,
                                            long result)
{
    u64 connection = thread->tls_session;
    long size_bytes = function == OPENSSL_SENDFILE ? result : (int)result;

    thread->tls_session = 0;
    if (!connection || size_bytes <= 0)
        return;
    if (function == OPENSSL_READ_EX || function == OPENSSL_WRITE_EX ||
        function == OPENSSL_WRITE_EX2)
        size_bytes = read_user_u64(thread->tls_count_address);
    if (size_bytes <= 0)
        return;

    struct socket_state *state = bpf_map_lookup_elem(&request_sockets, &connection)
                                     ?: begin_connection(connection, VERDICT_NONE, false);
    thread->buffer = function == OPENSSL_SENDFILE ? 0 : thread->tls_buffer;
    thread->vectors = 0;
    thread->facts.connection = connection;
    thread->facts.size_bytes = size_bytes;
    thread->fd = thread->tls_fd - 1;
    thread->is_write = function >= OPENSSL_WRITE;
    thread->is_tls = true;
    if (state && !state->has_socket)
        find_sessions_socket(thread, state);
    update_clocks(thread);
    take_transfer(thread, state);
}

/* So that the probes are in before the first handshake is over. */
__noinline int note_code_mapped(u32 fd)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct file *file = file_at(fd);
    u8 name[8] = {0};

    if (file)
        bpf_probe_read_kernel_str(name, sizeof(name),
                                  BPF_CORE_READ(file, f_path.dentry, d_name.name));
    if (judge_word(name) != FOUR('l', 'i', 'b', 's') || name[4] != 's' || name[5] != 'l')
        return 0;

    struct record *record = ring_reserve(RECORD_LOADS_OPENSSL, sizeof(*record), RING_NOTE);
    if (record) {
        record->pid = task_pid(task);
        record->tid = task_tid(task);
        record->wakes_consumer = true;
        ring_submit(record);
    }
    return 0;
}

SEC("uprobe")
int requests_openssl(struct pt_regs *regs)
{
    struct task_struct *task = current_target();

    if (!task)
        return 0;

    struct request_thread *thread = request_thread_of(task);
    if (!thread) {
        ring_count_lost(RING_EVENT);
        return 0;
    }

    u32 cookie = bpf_get_attach_cookie(regs), function = cookie & ~OPENSSL_RETURNS;
    if (cookie & OPENSSL_RETURNS) {
        openssl_returns(thread, function, ARCH_RESULT(regs));
        return 0;
    }

    u64 session = session_number(PT_REGS_PARM1(regs), thread->pid);
    if (function == OPENSSL_FREE) {
        end_connection(session);
        return 0;
    }
    thread->has_probes = true;
    thread->tls_session = session;
    thread->tls_buffer = PT_REGS_PARM2(regs);

    u64 fourth = PT_REGS_PARM4(regs), fifth = PT_REGS_PARM5(regs);
    barrier_var(fourth);
    barrier_var(fifth);
    thread->tls_count_address = function == OPENSSL_WRITE_EX2 ? fifth : fourth;
    if (function >= OPENSSL_WRITE)
        begin_write(thread);
    return 0;
}
