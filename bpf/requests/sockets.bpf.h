/* Finds the socket behind a descriptor, and remembers what is known of it. */
#pragma once

#include "bpf/core/files.bpf.h"
#include "bpf/requests/thread.bpf.h"
#include "vmlinux/sockets.h"

#define SOCKET_FAMILY_UNIX 1
#define SOCKET_FAMILY_INET 2
#define SOCKET_FAMILY_INET6 10
#define SOCKET_TYPE_STREAM 1

/* By inode number. Not every close can be seen, so the oldest entries give way. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, REQUEST_SOCKETS);
    __type(key, u64);
    __type(value, struct socket_state);
} request_sockets SEC(".maps");

enum socket_side {
    SIDE_UNKNOWN,
    SIDE_ACCEPTED,
    SIDE_CONNECTED,
};

static __always_inline struct file *file_at(u32 fd)
{
    return file_of(bpf_get_current_task_btf(), fd);
}

static __always_inline u64 read_socket_number(struct file *file, const bool is_typed)
{
    struct inode *inode = file ? FIELD(is_typed, file, f_inode) : NULL;

    if (!inode || (FIELD(is_typed, inode, i_mode) & S_IFMT) != S_IFSOCK)
        return 0;
    return FIELD(is_typed, inode, i_ino);
}

/* 0 unless it is a socket. */
static __always_inline u64 socket_number(struct file *file)
{
    return read_socket_number(file, false);
}

/* The same for every read and write, where the file itself is seldom needed. */
static __always_inline u64 find_socket_number(u32 fd, const bool is_typed)
{
    return read_socket_number(find_file(bpf_get_current_task_btf(), fd, is_typed), is_typed);
}

static __always_inline struct sock *sock_of(struct file *file)
{
    struct socket *socket = BPF_CORE_READ(file, private_data);

    return BPF_CORE_READ(socket, sk);
}

static __always_inline bool is_last_reference(struct file *file)
{
    if (bpf_core_field_exists(((struct file___counted *)0)->f_count))
        return BPF_CORE_READ((struct file___counted *)file, f_count.counter) == 1;
    return !BPF_CORE_READ((struct file___referenced *)file, f_ref.refcnt.counter);
}

static __always_inline bool is_stream(struct sock *sock)
{
    u16 family = BPF_CORE_READ(sock, __sk_common.skc_family);

    return BPF_CORE_READ((struct sock___stream *)sock, sk_type) == SOCKET_TYPE_STREAM &&
           (family == SOCKET_FAMILY_UNIX || family == SOCKET_FAMILY_INET ||
            family == SOCKET_FAMILY_INET6);
}

/* The types are absent where Unix sockets are a module. */
static __always_inline struct unix_address *unix_name(struct sock *sock, bool of_peer)
{
    struct unix_sock *end = (void *)sock;

    if (!bpf_core_type_exists(struct unix_sock))
        return NULL;
    if (of_peer)
        end = (void *)BPF_CORE_READ(end, peer);
    return end ? BPF_CORE_READ(end, addr) : NULL;
}

/* An accepted socket inherits its listener's backlog, or its name. */
__noinline int side_of_socket(u32 fd)
{
    struct file *file = file_at(fd);

    if (!socket_number(file))
        return SIDE_UNKNOWN;

    struct sock *sock = sock_of(file);
    if (BPF_CORE_READ(sock, __sk_common.skc_family) != SOCKET_FAMILY_UNIX)
        return BPF_CORE_READ((struct sock___stream *)sock, sk_max_ack_backlog) ? SIDE_ACCEPTED
                                                                               : SIDE_CONNECTED;

    bool is_named = unix_name(sock, false), peer_is_named = unix_name(sock, true);
    if (is_named == peer_is_named)
        return SIDE_UNKNOWN;
    return is_named ? SIDE_ACCEPTED : SIDE_CONNECTED;
}

static __always_inline void describe_peer(struct connection_record *record, struct sock *sock)
{
    record->family = BPF_CORE_READ(sock, __sk_common.skc_family);
    record->port = __builtin_bswap16(BPF_CORE_READ(sock, __sk_common.skc_dport));
    if (record->family == SOCKET_FAMILY_INET) {
        record->address_bytes = 4;
        bpf_core_read(record->address, 4, &sock->__sk_common.skc_daddr);
    } else if (record->family == SOCKET_FAMILY_INET6) {
        record->address_bytes = 16;
        if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr))
            bpf_core_read(record->address, 16, &sock->__sk_common.skc_v6_daddr);
    } else if (bpf_core_type_exists(struct unix_address)) {
        struct unix_address *name = unix_name(sock, true) ?: unix_name(sock, false);

        if (!name)
            return;

        u64 size_bytes = bounded(BPF_CORE_READ(name, len) - sizeof(short), PEER_ADDRESS_BYTES);
        if (!bpf_probe_read_kernel(record->address, size_bytes,
                                   (void *)name + bpf_core_field_offset(name->name) +
                                       sizeof(short)))
            record->address_bytes = size_bytes;
    }
}

/* Replaces what was known, since numbers are reused. */
static __always_inline struct socket_state *begin_connection(u64 connection, u8 verdict,
                                                             bool is_fresh)
{
    struct socket_state state;

    __builtin_memset(&state, 0, sizeof(state));
    state.verdict = verdict;
    state.counted_as = VERDICT_NONE;
    state.is_fresh = is_fresh;
    bpf_map_update_elem(&request_sockets, &connection, &state, BPF_ANY);
    return bpf_map_lookup_elem(&request_sockets, &connection);
}
