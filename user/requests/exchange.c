/* Joins a connection's dialogue with its account, and makes the finished requests. */
#include "requests/connections.h"

#include <errno.h>
#include <stdlib.h>

#include "requests/protocols/protocol.h"
#include "requests/protocols/statements.h"

static struct request_exchange *exchange_of(struct request_account *account)
{
    return account ? (void *)((char *)account - offsetof(struct request_exchange, account)) : NULL;
}

static struct request_exchange *begin(struct request_tracker *tracker,
                                      struct traced_connection *connection)
{
    struct request_exchange *exchange = tracker->spare_count
                                            ? tracker->spare[--tracker->spare_count]
                                            : calloc(1, sizeof(*exchange));

    if (!exchange)
        return NULL;
    dialogue_init(&exchange->dialogue, connection->protocol, &tracker->commons,
                  connection->statements);
    exchange->account = (struct request_account){.role = connection->role};
    exchange->tracker = tracker;
    exchange->connection = connection;
    exchange->serial = ++tracker->exchange_count;
    return connection->exchange = exchange;
}

void exchange_free(struct traced_connection *connection)
{
    struct request_exchange *exchange = connection->exchange;

    if (!exchange)
        return;
    connection->statements = exchange->dialogue.statements;
    connection->exchange = NULL;
    dialogue_clear(&exchange->dialogue);
    account_release(&exchange->account);

    struct request_tracker *tracker = exchange->tracker;
    if (tracker->spare_count == ARRAY_LEN(tracker->spare))
        exchange_free_spare(tracker);
    tracker->spare[tracker->spare_count++] = exchange;
}

void exchange_free_spare(struct request_tracker *tracker)
{
    struct request_exchange *exchange = tracker->spare[--tracker->spare_count];

    dialogue_release(&exchange->dialogue);
    free(exchange);
}

/* A serial of 0 matches any. */
static struct request_exchange *find_served(const struct request_tracker *tracker, uint64_t number,
                                            uint64_t serial)
{
    const struct traced_connection *connection = number ? connections_find(tracker, number) : NULL;

    if (!connection || connection->role != REQUEST_SERVER || !connection->exchange)
        return NULL;
    return !serial || connection->exchange->serial == serial ? connection->exchange : NULL;
}

static struct request_exchange *parent_of(const struct request_tracker *tracker,
                                          const struct open_request *open)
{
    return open ? find_served(tracker, open->start.parent_connection, open->start.parent_serial)
                : NULL;
}

static struct request describe(const struct request_exchange *exchange,
                               const struct open_request *open, uint64_t end_ns)
{
    const struct traced_connection *connection = exchange->connection;

    return (struct request){.protocol = connection->protocol,
                            .role = connection->role,
                            .label = open->label ? open->label : "(incomplete)",
                            .status = open->status,
                            .peer = connection->peer,
                            .text = open->text,
                            .text_bytes = open->text_bytes,
                            .is_error = open->is_error,
                            .is_tls = connection->is_tls,
                            .pid = open->start.pid,
                            .tid = open->start.tid,
                            .mono_ns = end_ns,
                            .duration_ns = end_ns - min_u64(end_ns, open->start.mono_ns)};
}

static void report_slow(const struct request_exchange *exchange, const struct open_request *open,
                        const struct request *bare)
{
    const struct request_tracker_options *options = &exchange->tracker->options;
    const struct request_account *account = &exchange->account;
    struct request request = *bare, calls[REQUEST_MAX_CALLS];

    for (int part = 0; account->last.mono_ns == request.mono_ns && part < REQUEST_PART_COUNT;
         part++)
        request.parts_ns[part] = account->parts_ns[part] - open->start.parts_ns[part];
    for (size_t i = 0; i < account->call_count; i++)
        if (account->calls[i]->mono_ns >= open->start.mono_ns)
            calls[request.call_count++] = *account->calls[i];
    request.calls = calls;
    request.all_calls = account->all_calls - open->start.calls;
    request.all_calls_ns = account->all_calls_ns - open->start.calls_ns;
    options->slow(options->context, &request, account->spans, account->span_count);
}

void exchange_answered(struct dialogue *dialogue, struct open_request *open)
{
    struct request_exchange *exchange = (struct request_exchange *)dialogue;
    struct request_tracker *tracker = exchange->tracker;
    struct request_exchange *parent = parent_of(tracker, open);
    struct request request = describe(exchange, open, tracker->now_ns);

    tracker->counts.answered++;
    request.is_call = parent;
    if (parent)
        account_add_call(&parent->account, &request);
    if (tracker->options.answered)
        tracker->options.answered(tracker->options.context, &request);
    if (request.duration_ns >= tracker->options.least_ns)
        report_slow(exchange, open, &request);
    if (open->next)
        account_forget(&exchange->account, open->next->start.mono_ns);
}

/* A loop often polls between connecting and sending, so the kernel noted whom it connected for. */
static struct request_exchange *find_caller(struct request_tracker *tracker,
                                            struct traced_connection *connection,
                                            const struct request_worker *worker,
                                            const struct request_touch *touch)
{
    struct request_exchange *opener = find_served(tracker, connection->opened_for, 0);

    connection->opened_for = 0;
    if (opener && opener->account.worker == worker)
        return opener;
    return exchange_of(account_find_caller(worker, touch));
}

static int charge(struct request_exchange *exchange, const struct transfer_record *piece,
                  bool is_request)
{
    struct request_tracker *tracker = exchange->tracker;
    struct request_worker *worker = connections_worker(tracker, piece->header.tid);
    struct request_account *account = &exchange->account;
    struct dialogue *dialogue = &exchange->dialogue;
    const struct transfer_facts *facts = &piece->facts;
    bool is_client = account->role == REQUEST_CLIENT;
    struct request_touch touch = {{facts->began_ns ?: tracker->now_ns, facts->clocks},
                                  {facts->polled_ns, facts->polled},
                                  is_request == is_client};
    struct request_exchange *parent = NULL;

    if (!worker)
        return -ENOMEM;
    if (is_client && is_request && !dialogue->requests.is_inside)
        parent = find_caller(tracker, exchange->connection, worker, &touch);
    else if (is_client)
        parent = parent_of(tracker, is_request ? dialogue->last : dialogue->first)
                     ?: exchange_of(is_request ? account_find_caller(worker, &touch) : NULL);
    account_touch(account, parent ? &parent->account : NULL, worker, &touch);
    if (!is_request)
        return 0;
    dialogue->now =
        (struct request_mark){.mono_ns = account->last.mono_ns,
                              .calls = account->all_calls,
                              .calls_ns = account->all_calls_ns,
                              .parent_connection = parent ? parent->connection->number : 0,
                              .parent_serial = parent ? parent->serial : 0,
                              .pid = piece->header.pid,
                              .tid = piece->header.tid};
    memcpy(dialogue->now.parts_ns, account->parts_ns, sizeof(account->parts_ns));
    return 0;
}

/* The first bytes, which the kernel kept while they were too few to judge by. */
static int take_held(struct dialogue *dialogue, struct connection_record *held)
{
    struct request_mark now = dialogue->now;
    uint64_t earlier_ns = now.mono_ns - min_u64(now.mono_ns, held->held_ns);

    dialogue->now.mono_ns -= earlier_ns;
    dialogue->now.parts_ns[REQUEST_ASLEEP] -= earlier_ns;

    int error = dialogue_take(dialogue, true, held->held, min_u64(held->held_bytes, JUDGED_BYTES));
    dialogue->now = now;
    free(held);
    return error;
}

int exchange_take(struct request_tracker *tracker, struct traced_connection *connection,
                  const struct transfer_record *piece)
{
    struct request_exchange *exchange = connection->exchange ?: begin(tracker, connection);
    const struct transfer_facts *facts = &piece->facts;
    bool is_request = facts->is_request;

    if (!exchange)
        return -ENOMEM;

    struct dialogue *dialogue = &exchange->dialogue;
    int error = charge(exchange, piece, is_request);
    if (!error && connection->held && is_request) {
        error = take_held(dialogue, connection->held);
        connection->held = NULL;
    }
    if (!error)
        error = dialogue_take(dialogue, is_request, NULL, facts->gap_bytes);
    if (!error)
        error = dialogue_take(dialogue, is_request, piece->data, piece->header.detail);
    if (!error && facts->offset_bytes + piece->header.detail >= facts->size_bytes)
        error = dialogue_pause(dialogue, is_request);
    if (!error && dialogue_is_idle(dialogue))
        exchange_free(connection);
    return error;
}

void exchange_end(struct request_tracker *tracker, struct traced_connection *connection,
                  const struct transfer_record *last)
{
    struct request_exchange *exchange = connection->exchange;

    if (!exchange)
        return;
    if (!last || charge(exchange, last, false))
        account_extend(&exchange->account, tracker->now_ns);
    dialogue_end(&exchange->dialogue);
    for (const struct open_request *open = exchange->dialogue.first; open; open = open->next) {
        struct request request = describe(exchange, open, tracker->now_ns);
        struct request_exchange *parent = parent_of(tracker, open);

        if (open->is_silent)
            continue;
        tracker->counts.unanswered++;
        request.status = "";
        request.is_unanswered = request.is_error = true;
        request.is_call = parent;
        if (parent)
            account_add_call(&parent->account, &request);
        if (request.duration_ns >= tracker->options.least_ns)
            report_slow(exchange, open, &request);
    }
    exchange_free(connection);
}

void exchange_drop(struct request_tracker *tracker, struct traced_connection *connection,
                   enum drop_cause cause)
{
    if (connection->exchange)
        for (const struct open_request *open = connection->exchange->dialogue.first; open;
             open = open->next)
            tracker->counts.unpaired += !open->is_silent;
    tracker->counts.drops[cause]++;
    exchange_free(connection);
    connections_free_early(tracker, connection);
    free(connection->held);
    connection->held = NULL;
    /* A name may be prepared anew while we are not looking. */
    statements_free(connection->statements, &tracker->commons);
    connection->statements = NULL;
    connection->state = PAIRING_SEEKS;
}
