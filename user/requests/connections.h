/* The tracker's state, which its three files share: connections.c, exchange.c and tracker.c. */
#pragma once

#include "requests/counts.h"
#include "requests/tracker_options.h"

enum pairing_state {
    PAIRING_FOLLOWS,
    PAIRING_SEEKS, /* it was dropped, and waits for a sure start of a request */
    PAIRING_IGNORES,
};

/* What an idle connection costs. */
struct traced_connection {
    uint64_t number;
    TAILQ_ENTRY(traced_connection) by_age;
    LIST_ENTRY(traced_connection) by_process;
    uint64_t last_ns, opened_for;
    struct request_exchange *exchange; /* NULL while it is idle */
    struct table *statements;
    struct connection_record *held; /* until its first transfer, if bytes came before that */
    struct out *early;              /* records of a response that overtook its request's */
    uint32_t pid;
    uint16_t losses;
    uint8_t protocol, role, state;
    uint8_t doubts; /* more clean exchanges to see before we trust that none was open before */
    uint8_t turns;  /* from a response to a request, up to a limit */
    bool is_tls, last_was_request;
    bool overlaps; /* it sends requests while others are open */
    char comm[16];
    char peer[];
};

/* A connection's state from the first byte of a request until none is open. */
struct request_exchange {
    struct dialogue dialogue;
    struct request_account account;
    struct request_tracker *tracker;
    struct traced_connection *connection;
    uint64_t serial;
};

struct request_tracker {
    struct request_tracker_options options;
    struct dialogue_commons commons;
    struct request_counts counts;
    struct table *connections; /* number -> struct traced_connection * */
    struct table *processes;   /* PID -> struct connection_list * */
    struct table *workers;     /* TID -> struct request_worker * */
    TAILQ_HEAD(, traced_connection) by_age;
    struct request_worker *last_worker;
    uint64_t exchange_count, now_ns, last_loss_ns;
    size_t early_bytes;
    struct request_exchange *spare[256];
    size_t spare_count;
};

/* connections.c. The functions that make something give NULL when memory is short. */

struct traced_connection *connections_find(const struct request_tracker *tracker, uint64_t number);
/* Replaces any of that number. It may push the oldest out. */
struct traced_connection *connections_add(struct request_tracker *tracker,
                                          const struct connection_record *record);
/* Of a TLS session that was added with none. */
void connections_set_peer(struct request_tracker *tracker, const struct connection_record *record);
/* Notes that a process has used it. */
void connections_touch(struct request_tracker *tracker, struct traced_connection *connection,
                       uint32_t pid);
void connections_remove(struct request_tracker *tracker, struct traced_connection *connection);
/* Any one connection that this process was the last to use, or NULL. */
struct traced_connection *connections_of_process(struct request_tracker *tracker, uint32_t pid);
void connections_forget_process(struct request_tracker *tracker, uint32_t pid);
void connections_free_early(struct request_tracker *tracker, struct traced_connection *connection);
struct request_worker *connections_worker(struct request_tracker *tracker, uint32_t tid);
void connections_forget_worker(struct request_tracker *tracker, uint32_t tid);

/* exchange.c */

/* Charges the time up to a piece, and parses it. Fails as dialogue_take() does. */
int exchange_take(struct request_tracker *tracker, struct traced_connection *connection,
                  const struct transfer_record *piece);
/* Reports what is open as unanswered. `last` has the clocks of the moment, or is NULL. */
void exchange_end(struct request_tracker *tracker, struct traced_connection *connection,
                  const struct transfer_record *last);
/* Gives up the open requests and what the connection has prepared, and counts it. */
void exchange_drop(struct request_tracker *tracker, struct traced_connection *connection,
                   enum drop_cause cause);
void exchange_free(struct traced_connection *connection);
/* Frees one of those that are kept for the next request. */
void exchange_free_spare(struct request_tracker *tracker);
void exchange_answered(struct dialogue *dialogue, struct open_request *request);
