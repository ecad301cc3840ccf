/* How many requests were followed, and what was not. */
#pragma once

#include "core/out.h"
#include "requests/request.h"

/* Why a connection's requests cannot be read. */
enum unread_kind {
    UNREAD_HTTP2,
    UNREAD_TLS,
    UNREAD_UNKNOWN,
    UNREAD_STREAM, /* a WebSocket, a subscription or replication */
    UNREAD_KIND_COUNT,
};

/* Why a process may have connections that are not even counted. */
enum unseen_kind {
    UNSEEN_IO_URING,
    UNSEEN_32_BIT,
    UNSEEN_KIND_COUNT,
};

/* Why a connection's pairing was dropped. */
enum drop_cause {
    DROP_LOST,
    DROP_MISMATCH,
    DROP_TOO_LARGE,
    DROP_JOINED_LATE,
    DROP_NO_ROOM,
    DROP_CAUSE_COUNT,
};

#define UNREAD_MAX_NAMES 8

struct unread_count {
    uint64_t connections;
    /* The first few processes that have some. */
    struct unread_name {
        char comm[16];
        uint64_t connections;
    } names[UNREAD_MAX_NAMES];
};

struct request_counts {
    uint64_t answered, unanswered;
    uint64_t unpaired;    /* at least this many requests were given up */
    uint64_t late_probes; /* TLS connections whose first requests may have been missed */
    uint64_t drops[DROP_CAUSE_COUNT];
    struct unread_count unread[UNREAD_KIND_COUNT];
    char unseen[UNSEEN_KIND_COUNT][UNREAD_MAX_NAMES][16]; /* the first few processes */
};

/* The names in JSON. Each list ends with NULL. */
extern const char *const unread_kind_names[], *const unseen_kind_names[], *const drop_cause_names[];

/* `change` is -1 for a connection that turned out to be readable. `comm` may be empty. */
void request_counts_note_unread(struct request_counts *counts, enum unread_kind kind,
                                const char comm[16], int change);
void request_counts_note_unseen(struct request_counts *counts, enum unseen_kind kind,
                                const char *comm);

/* Sentences on what is missing, each with a NUL after it. Process names are not escaped. */
void request_counts_put_warnings(const struct request_counts *counts, struct out *out);
/* All of it, on stderr. */
void request_counts_log(const struct request_counts *counts);
