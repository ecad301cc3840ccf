#include "requests/connections.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "core/digits.h"
#include "core/table.h"
#include "requests/protocols/statements.h"

#define PEER_TEXT_BYTES (sizeof("unix:") + PEER_ADDRESS_BYTES)

LIST_HEAD(connection_list, traced_connection);

/* The tables hold pointers, since what is in a table moves. */
static void *find_in(const struct table *table, const void *key)
{
    void **entry = table_find(table, key);

    return entry ? *entry : NULL;
}

static void *add_to(struct table *table, const void *key, size_t size_bytes)
{
    void *value = calloc(1, size_bytes);
    void **entry = value ? table_insert(table, key) : NULL;

    if (entry)
        return *entry = value;
    free(value);
    return NULL;
}

static char *put_unix_name(char *at, const uint8_t *name, size_t size_bytes)
{
    at = put_str(at, "unix:");
    if (size_bytes && !name[0]) {
        *at++ = '@';
        name++;
        size_bytes--;
    }
    return mempcpy(at, name, strnlen((const char *)name, size_bytes));
}

static char *put_peer(char *at, const struct connection_record *record)
{
    struct in6_addr address;

    memcpy(&address, record->address, sizeof(address));
    if (record->family == AF_UNIX)
        return put_unix_name(at, record->address,
                             min_u64(record->address_bytes, PEER_ADDRESS_BYTES));
    if (record->family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(&address)) {
        *at++ = '[';
        at = put_str(at + strlen(inet_ntop(AF_INET6, &address, at, INET6_ADDRSTRLEN)), "]");
    } else if (record->family == AF_INET || record->family == AF_INET6) {
        const uint8_t *four = record->address + (record->family == AF_INET ? 0 : 12);

        at += strlen(inet_ntop(AF_INET, four, at, INET_ADDRSTRLEN));
    } else {
        return at;
    }
    return put_u64(put_str(at, ":"), record->port);
}

struct traced_connection *connections_find(const struct request_tracker *tracker, uint64_t number)
{
    return find_in(tracker->connections, &number);
}

struct traced_connection *connections_add(struct request_tracker *tracker,
                                          const struct connection_record *record)
{
    struct traced_connection *old = connections_find(tracker, record->connection);
    char peer[PEER_TEXT_BYTES];
    size_t peer_bytes = (size_t)(put_peer(peer, record) - peer);

    if (!old && table_count(tracker->connections) >= REQUEST_SOCKETS)
        old = TAILQ_FIRST(&tracker->by_age);
    if (old && old->exchange)
        exchange_drop(tracker, old, DROP_NO_ROOM);
    if (old)
        connections_remove(tracker, old);

    size_t room_bytes = record->is_tls && !peer_bytes ? PEER_TEXT_BYTES + 1 : peer_bytes + 1;
    struct traced_connection *connection =
        add_to(tracker->connections, &record->connection,
               offsetof(struct traced_connection, peer) + max_u64(room_bytes, sizeof(uint64_t)));
    if (!connection)
        return NULL;
    connection->number = record->connection;
    connection->opened_for = record->opened_for;
    connection->losses = record->losses;
    connection->protocol = record->verdict;
    connection->role = record->is_client ? REQUEST_CLIENT : REQUEST_SERVER;
    connection->is_tls = record->is_tls;
    memcpy(connection->comm, record->comm, sizeof(connection->comm));
    memcpy(connection->peer, peer, peer_bytes);
    TAILQ_INSERT_TAIL(&tracker->by_age, connection, by_age);
    connections_touch(tracker, connection, record->header.pid);
    return connection;
}

void connections_set_peer(struct request_tracker *tracker, const struct connection_record *record)
{
    struct traced_connection *connection = connections_find(tracker, record->connection);

    if (connection && connection->is_tls && !connection->peer[0])
        *put_peer(connection->peer, record) = '\0';
}

void connections_touch(struct request_tracker *tracker, struct traced_connection *connection,
                       uint32_t pid)
{
    connection->last_ns = tracker->now_ns;
    TAILQ_REMOVE(&tracker->by_age, connection, by_age);
    TAILQ_INSERT_TAIL(&tracker->by_age, connection, by_age);
    if (connection->pid == pid || !pid)
        return;

    struct connection_list *list =
        find_in(tracker->processes, &pid) ?: add_to(tracker->processes, &pid, sizeof(*list));
    if (!list)
        return;
    if (connection->pid)
        LIST_REMOVE(connection, by_process);
    LIST_INSERT_HEAD(list, connection, by_process);
    connection->pid = pid;
}

void connections_free_early(struct request_tracker *tracker, struct traced_connection *connection)
{
    if (!connection->early)
        return;
    tracker->early_bytes -= connection->early->capacity_bytes;
    out_free(connection->early);
    free(connection->early);
    connection->early = NULL;
}

void connections_remove(struct request_tracker *tracker, struct traced_connection *connection)
{
    exchange_free(connection);
    statements_free(connection->statements, &tracker->commons);
    connections_free_early(tracker, connection);
    free(connection->held);
    if (connection->pid)
        LIST_REMOVE(connection, by_process);
    TAILQ_REMOVE(&tracker->by_age, connection, by_age);
    table_remove(tracker->connections, &connection->number);
    free(connection);
}

struct traced_connection *connections_of_process(struct request_tracker *tracker, uint32_t pid)
{
    const struct connection_list *list = find_in(tracker->processes, &pid);

    return list ? LIST_FIRST(list) : NULL;
}

void connections_forget_process(struct request_tracker *tracker, uint32_t pid)
{
    free(find_in(tracker->processes, &pid));
    table_remove(tracker->processes, &pid);
}

struct request_worker *connections_worker(struct request_tracker *tracker, uint32_t tid)
{
    struct request_worker *worker = tracker->last_worker;

    if (worker && worker->tid == tid)
        return worker;
    worker = find_in(tracker->workers, &tid) ?: add_to(tracker->workers, &tid, sizeof(*worker));
    if (worker)
        worker->tid = tid;
    return tracker->last_worker = worker;
}

void connections_forget_worker(struct request_tracker *tracker, uint32_t tid)
{
    struct request_worker *worker = find_in(tracker->workers, &tid);

    if (!worker)
        return;
    request_worker_release(worker);
    free(worker);
    table_remove(tracker->workers, &tid);
    tracker->last_worker = NULL;
}
