/* The records that tell of the targets' connections and of the bytes that cross them. */
#pragma once

#include "bpf/core/core.h"

#define REQUEST_SOCKETS 131072
#define REQUEST_SYSCALLS 512
#define TRANSFER_PIECE_BYTES 4096
/* The end of a long transfer is sent too, since it may show that a message ended there. */
#define TRANSFER_TAIL_BYTES 16
#define JUDGED_BYTES 16
#define PEER_ADDRESS_BYTES 108
/* The value of a STACK_FOR_CALL that says how long its thread has been asleep as the trace ends. */
#define STILL_ASLEEP_VALUE 3

/* What a connection speaks. The first four are in the order of enum request_protocol. */
enum socket_verdict {
    VERDICT_HTTP,
    VERDICT_POSTGRES,
    VERDICT_MYSQL,
    VERDICT_REDIS,
    VERDICT_HTTP2,
    VERDICT_TLS,
    VERDICT_UNKNOWN,
    VERDICT_NONE,       /* not yet; or, as `counted_as`, nothing */
    VERDICT_PREAMBLE,   /* a login or a response: a request that we can read is likely to follow */
    VERDICT_IRRELEVANT, /* not a stream, or already read elsewhere */
    /* Of a thread, whose connections are not seen at all. In the order of enum unseen_kind. */
    VERDICT_IO_URING,
    VERDICT_32_BIT,
    VERDICT_SOCKET_FOUND, /* of a TLS session that was announced with no peer */
};

enum request_syscall {
    REQUEST_CALL_NONE,
    REQUEST_CALL_READ,
    REQUEST_CALL_RECVFROM,
    REQUEST_CALL_READV,
    REQUEST_CALL_RECVMSG,
    REQUEST_CALL_ACCEPT,
    REQUEST_CALL_CONNECT,
    REQUEST_CALL_SHUTDOWN,
    REQUEST_CALL_MMAP,
    /* The entry of these matters too. */
    REQUEST_CALL_WRITE,
    REQUEST_CALL_WRITEV,
    REQUEST_CALL_SENDMSG,
    REQUEST_CALL_SENDFILE,
    REQUEST_CALL_SPLICE,
    REQUEST_CALL_CLOSE,
    REQUEST_CALL_POLL,
    REQUEST_CALL_IO_URING,
    REQUEST_CALL_32_BIT,
};

/* The cookies of the probes on OpenSSL. */
enum openssl_function {
    OPENSSL_READ,
    OPENSSL_READ_EX,
    OPENSSL_WRITE,
    OPENSSL_WRITE_EX,
    OPENSSL_WRITE_EX2,
    OPENSSL_SENDFILE,
    OPENSSL_FREE,
    OPENSSL_RETURNS = 0x100, /* added to one of the above */
};

struct request_config {
    __u8 syscalls[REQUEST_SYSCALLS]; /* an enum request_syscall for each number */
};

/* The kernel's memory of a socket, or of a TLS session. */
struct socket_state {
    __u64 opened_for; /* the connection that its thread was serving when it connected, or 0 */
    __u64 held_ns;
    __u8 held[JUDGED_BYTES]; /* too few bytes to judge by */
    __u16 losses;
    __u8 verdict, counted_as;
    __u8 held_bytes, turns;
    __u8 last_was_write : 1, has_spoken : 1, is_client : 1, is_fresh : 1, is_announced : 1;
    __u8 has_socket : 1; /* of a TLS session */
};

/* A thread's running sums. The rest of its time was on a CPU. */
struct request_clocks {
    __u64 runqueue_ns, disk_ns, asleep_ns;
    __u64 idle_ns; /* the part of `asleep_ns` that was in epoll_wait(), poll() or select() */
};

/* A verdict. It may replace an earlier one, of this connection or of the socket beneath it. */
struct connection_record {
    struct record header;
    __u64 connection, opened_for;
    __u64 held_ns;
    __u8 held[JUDGED_BYTES]; /* these came before the transfer that follows */
    __u8 held_bytes;
    __u8 verdict, counted_as, socket_counted_as;
    __u8 is_client, is_tls;
    __u8 is_fresh; /* it was opened during the trace, so no request can be outstanding */
    __u8 unused;
    __u16 family, port, losses, address_bytes;
    char comm[16];
    __u8 address[PEER_ADDRESS_BYTES];
};

struct transfer_facts {
    __u64 connection;
    __u64 began_ns; /* set when a client writes; `clocks` are then of that time too */
    struct request_clocks clocks;
    __u64 polled_ns; /* when the thread last returned from one of those, and its clocks then */
    struct request_clocks polled;
    __u32 size_bytes;   /* of the whole transfer; 0 at the end of the stream */
    __u32 offset_bytes; /* where this piece starts in it */
    __u32 gap_bytes;    /* left out just before this piece */
    __u16 losses;       /* changes when a record of this connection is lost */
    __u8 verdict, is_client, is_request;
    __u8 unused[7];
};

/* A piece of what one call read or wrote: `detail` bytes. */
struct transfer_record {
    struct record header;
    struct transfer_facts facts;
    __u8 data[];
};
