/*
 * Decides when a connection's pairing can be trusted. Responses carry nothing that names their
 * request, so one that is missed would shift every later pair. After any doubt the open requests
 * are given up, and pairing starts again only where none can be open.
 */
#include "requests/tracker.h"

#include <errno.h>
#include <stdlib.h>

#include "bpf/requests/judge.h"
#include "core/table.h"
#include "requests/connections.h"

/* A pipeline that has been silent for this long after a response is taken to be empty. */
#define QUIET_NS (100 * NS_PER_MS)
#define DOUBTFUL_EXCHANGES 64
/* After a loss, this many turns without overlap are taken to show that it is no pipeline. */
#define CONVINCING_TURNS 32
#define EARLY_MOST_BYTES (256 * KIB)
#define ALL_EARLY_MOST_BYTES (16 * MIB)

struct request_tracker *request_tracker_new(const struct request_tracker_options *options)
{
    struct request_tracker *tracker = calloc(1, sizeof(*tracker));

    if (!tracker)
        return NULL;
    tracker->options = *options;
    tracker->commons.answered = exchange_answered;
    tracker->commons.text_bytes = options->text_bytes;
    TAILQ_INIT(&tracker->by_age);
    tracker->connections = table_new(sizeof(uint64_t), sizeof(void *));
    tracker->processes = table_new(sizeof(uint32_t), sizeof(void *));
    tracker->workers = table_new(sizeof(uint32_t), sizeof(void *));
    if (tracker->connections && tracker->processes && tracker->workers)
        return tracker;
    request_tracker_free(tracker);
    return NULL;
}

static void free_with_values(struct table *table)
{
    for (struct table_cursor at = {0}; table && table_next(table, &at);)
        free(*(void **)at.value);
    table_free(table);
}

void request_tracker_free(struct request_tracker *tracker)
{
    if (!tracker)
        return;
    while (!TAILQ_EMPTY(&tracker->by_age))
        connections_remove(tracker, TAILQ_FIRST(&tracker->by_age));
    while (tracker->spare_count)
        exchange_free_spare(tracker);
    dialogue_commons_release(&tracker->commons);
    table_free(tracker->connections);
    free_with_values(tracker->processes);
    free_with_values(tracker->workers);
    free(tracker);
}

static void count_verdict(struct request_tracker *tracker, const struct connection_record *record,
                          uint8_t verdict, int change)
{
    if (verdict >= VERDICT_HTTP2 && verdict <= VERDICT_UNKNOWN)
        request_counts_note_unread(&tracker->counts, UNREAD_HTTP2 + verdict - VERDICT_HTTP2,
                                   record->comm, change);
}

static void take_verdict(struct request_tracker *tracker, const struct connection_record *record)
{
    count_verdict(tracker, record, record->counted_as, -1);
    count_verdict(tracker, record, record->socket_counted_as, -1);
    count_verdict(tracker, record, record->verdict, 1);
    if (record->verdict == VERDICT_SOCKET_FOUND)
        connections_set_peer(tracker, record);
    if (record->verdict == VERDICT_IO_URING || record->verdict == VERDICT_32_BIT)
        request_counts_note_unseen(&tracker->counts, record->verdict - VERDICT_IO_URING,
                                   record->comm);
    if (record->verdict >= REQUEST_PROTOCOL_COUNT)
        return;
    /* These have no login, so a request went by unread, as one does behind a PROXY line. */
    if (record->is_fresh && record->counted_as == VERDICT_UNKNOWN &&
        (record->verdict == VERDICT_HTTP || record->verdict == VERDICT_REDIS)) {
        tracker->counts.unpaired++;
        tracker->counts.drops[DROP_MISMATCH]++;
    }

    struct traced_connection *connection = connections_add(tracker, record);
    if (!connection)
        return;

    /* A connection that was counted has been talking of something that we did not follow. */
    bool was_quiet = tracker->now_ns > tracker->options.start_ns + QUIET_NS &&
                     record->counted_as == VERDICT_NONE;
    connection->doubts = record->is_fresh || was_quiet ? 0 : DOUBTFUL_EXCHANGES;
    if (record->losses) {
        exchange_drop(tracker, connection, DROP_LOST);
        connection->last_was_request = true;
    } else if (record->held_bytes && (connection->held = malloc(sizeof(*record)))) {
        *connection->held = *record;
    }
}

/* For a connection whose verdict was lost, or pushed out. */
static struct traced_connection *adopt(struct request_tracker *tracker,
                                       const struct transfer_record *piece)
{
    struct traced_connection *connection =
        connections_add(tracker, &(struct connection_record){.header = piece->header,
                                                             .connection = piece->facts.connection,
                                                             .verdict = piece->facts.verdict,
                                                             .is_client = piece->facts.is_client,
                                                             .losses = piece->facts.losses});

    if (connection) {
        exchange_drop(tracker, connection, piece->facts.losses ? DROP_LOST : DROP_NO_ROOM);
        connection->last_was_request = true;
    }
    return connection;
}

/* Of a piece that may be the start of a request. */
static unsigned verdict_of(const struct traced_connection *connection,
                           const struct transfer_record *piece)
{
    struct judged judged = {.size_bytes = piece->facts.size_bytes};

    if (!piece->facts.is_request || piece->facts.offset_bytes)
        return VERDICT_NONE;
    memcpy(judged.head, piece->data, min_u64(piece->header.detail, JUDGED_BYTES));
    /* MySQL's servers read each packet's header by itself. */
    if (connection->protocol == REQUEST_MYSQL && judged.size_bytes == 4 && !judged.head[3])
        return VERDICT_MYSQL;
    return judge_bytes(&judged);
}

/* Starts again at a request that follows a response. */
static void seek(struct request_tracker *tracker, struct traced_connection *connection,
                 const struct transfer_record *piece, bool was_quiet)
{
    unsigned verdict = verdict_of(connection, piece);

    if (verdict >= REQUEST_PROTOCOL_COUNT)
        return;

    bool may_be_pipeline =
        connection->overlaps || (connection->losses && connection->turns < CONVINCING_TURNS);
    if (connection->last_was_request || (may_be_pipeline && !was_quiet)) {
        tracker->counts.unpaired++;
        return;
    }
    connection->protocol = (uint8_t)verdict;
    connection->state = PAIRING_FOLLOWS;
    connection->doubts = was_quiet ? 0 : DOUBTFUL_EXCHANGES;
}

static void ignore(struct request_tracker *tracker, struct traced_connection *connection)
{
    exchange_free(connection);
    connection->state = PAIRING_IGNORES;
    request_counts_note_unread(&tracker->counts, UNREAD_STREAM, connection->comm, 1);
    if (tracker->options.ignore)
        tracker->options.ignore(tracker->options.context, connection->number);
}

static const struct open_request *last_open(const struct traced_connection *connection)
{
    return connection->exchange ? connection->exchange->dialogue.last : NULL;
}

static void follow(struct request_tracker *tracker, struct traced_connection *connection,
                   const struct transfer_record *piece)
{
    const struct open_request *open = last_open(connection);
    bool is_request = piece->facts.is_request;

    if (connection->state != PAIRING_FOLLOWS)
        return;
    if (!piece->facts.size_bytes) {
        exchange_end(tracker, connection, piece);
        return;
    }

    int error = exchange_take(tracker, connection, piece);
    if (error == -ENOTSUP) {
        ignore(tracker, connection);
    } else if (error) {
        connection->overlaps |= !open && !is_request;
        exchange_drop(tracker, connection,
                      error == -EMSGSIZE ? DROP_TOO_LARGE
                      : error == -EPROTO ? DROP_MISMATCH
                                         : DROP_NO_ROOM);
    } else if (is_request && !piece->facts.offset_bytes && open && last_open(connection) != open) {
        connection->overlaps = true;
        if (connection->doubts)
            exchange_drop(tracker, connection, DROP_JOINED_LATE);
    } else if (open && connection->doubts && !connection->exchange) {
        connection->doubts--;
    }
}

static size_t padded(size_t size_bytes)
{
    return (size_bytes + 7) & ~(size_t)7;
}

static void follow_early(struct request_tracker *tracker, struct traced_connection *connection)
{
    struct out *early = connection->early;

    connection->early = NULL;
    for (size_t at = 0; !early->error && at < early->size_bytes;) {
        const struct transfer_record *piece = (const void *)(early->data + at);

        follow(tracker, connection, piece);
        at += padded(sizeof(*piece) + piece->header.detail);
    }
    if (early->error)
        exchange_drop(tracker, connection, DROP_NO_ROOM);
    connection->early = early;
    connections_free_early(tracker, connection);
}

/* One thread may read a response before another has returned from writing its request. */
static bool hold_early(struct request_tracker *tracker, struct traced_connection *connection,
                       const struct transfer_record *piece)
{
    size_t size_bytes = sizeof(*piece) + piece->header.detail;

    if (!connection->early && (connection->early = malloc(sizeof(struct out))))
        *connection->early = OUT_MEMORY;
    if (!connection->early)
        return false;

    struct out *early = connection->early;
    tracker->early_bytes -= early->capacity_bytes;
    out_bytes(early, piece, size_bytes);
    out_repeat(early, 0, padded(size_bytes) - size_bytes);
    tracker->early_bytes += early->capacity_bytes;
    if (early->size_bytes > EARLY_MOST_BYTES || tracker->early_bytes > ALL_EARLY_MOST_BYTES)
        follow_early(tracker, connection);
    return true;
}

static void follow_in_order(struct request_tracker *tracker, struct traced_connection *connection,
                            const struct transfer_record *piece)
{
    const struct transfer_facts *facts = &piece->facts;

    if (!facts->is_request && connection->role == REQUEST_CLIENT && facts->size_bytes &&
        (connection->early || !last_open(connection)) && hold_early(tracker, connection, piece))
        return;
    if (connection->early && (!facts->is_request || facts->began_ns > connection->last_ns))
        follow_early(tracker, connection);
    follow(tracker, connection, piece);
    if (connection->early && facts->offset_bytes + piece->header.detail >= facts->size_bytes)
        follow_early(tracker, connection);
}

static void take_transfer(struct request_tracker *tracker, const struct transfer_record *piece)
{
    struct traced_connection *connection =
        connections_find(tracker, piece->facts.connection) ?: adopt(tracker, piece);

    if (!connection || connection->state == PAIRING_IGNORES)
        return;
    if (connection->losses != piece->facts.losses) {
        connection->losses = piece->facts.losses;
        if (connection->state == PAIRING_FOLLOWS)
            exchange_drop(tracker, connection, DROP_LOST);
        /* What was lost may have been a request. */
        connection->last_was_request = true;
    } else if (connection->state == PAIRING_SEEKS && connection->last_was_request &&
               connection->protocol != REQUEST_MYSQL &&
               verdict_of(connection, piece) == connection->protocol) {
        connection->turns = 0;
    }
    if (piece->facts.is_request && !connection->last_was_request)
        connection->turns += connection->turns < CONVINCING_TURNS;

    bool was_quiet = tracker->now_ns > connection->last_ns + QUIET_NS;
    if (was_quiet && !connection->exchange && piece->facts.is_request)
        connection->doubts = 0;
    if (connection->state == PAIRING_SEEKS)
        seek(tracker, connection, piece, was_quiet);
    if (connection->state == PAIRING_FOLLOWS)
        follow_in_order(tracker, connection, piece);
    connection->last_was_request = piece->facts.is_request;
    connections_touch(tracker, connection, piece->header.pid);
}

static void take_disconnect(struct request_tracker *tracker, const struct transfer_record *record)
{
    struct traced_connection *connection = connections_find(tracker, record->facts.connection);

    if (!connection)
        return;
    if (connection->losses != record->facts.losses && connection->state == PAIRING_FOLLOWS)
        exchange_drop(tracker, connection, DROP_LOST);
    exchange_end(tracker, connection, record);
    connections_remove(tracker, connection);
}

/* Its last records may have been lost with none after them to say so. */
static void end_unseen(struct request_tracker *tracker, struct traced_connection *connection)
{
    if (connection->exchange && connection->last_ns <= tracker->last_loss_ns)
        exchange_drop(tracker, connection, DROP_LOST);
    exchange_end(tracker, connection, NULL);
}

static void take_exit(struct request_tracker *tracker, const struct record *record)
{
    struct traced_connection *connection;

    if (record->detail) {
        while ((connection = connections_of_process(tracker, record->pid))) {
            end_unseen(tracker, connection);
            connections_remove(tracker, connection);
        }
        connections_forget_process(tracker, record->pid);
    }
    connections_forget_worker(tracker, record->tid);
}

void request_tracker_take(struct request_tracker *tracker, const struct record *record,
                          size_t size_bytes)
{
    const struct transfer_record *piece = (const void *)record;

    tracker->now_ns = max_u64(tracker->now_ns, record->mono_ns);
    if (record->type == RECORD_TRANSFER && size_bytes >= sizeof(*piece) + record->detail &&
        piece->facts.verdict < REQUEST_PROTOCOL_COUNT)
        take_transfer(tracker, piece);
    else if (record->type == RECORD_CONNECTION && size_bytes >= sizeof(struct connection_record))
        take_verdict(tracker, (const void *)record);
    else if (record->type == RECORD_DISCONNECT && size_bytes >= sizeof(*piece))
        take_disconnect(tracker, piece);
    else if (record->type == RECORD_REQUESTS_EXIT)
        take_exit(tracker, record);
}

void request_tracker_note_loss(struct request_tracker *tracker, uint64_t mono_ns)
{
    tracker->last_loss_ns = max_u64(tracker->last_loss_ns, mono_ns);
}

void request_tracker_finish(struct request_tracker *tracker, uint64_t mono_ns)
{
    tracker->now_ns = max_u64(tracker->now_ns, mono_ns);
    /* Calls first, so that the requests that wait for them can list them. */
    for (int role = REQUEST_ROLE_COUNT; role--;) {
        struct traced_connection *connection;

        TAILQ_FOREACH(connection, &tracker->by_age, by_age)
        if (connection->role == role)
            end_unseen(tracker, connection);
    }
}

const struct request_counts *request_tracker_counts(const struct request_tracker *tracker)
{
    return &tracker->counts;
}
