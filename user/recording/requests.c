#include "recording/requests.h"

#include <errno.h>
#include <stdlib.h>

#include "recording/reader.h"
#include "recording/request_codec.h"
#include "recording/tally.h"

#define SELECT_REQUESTS "SELECT id, thread, label, head FROM requests "
/* An id is its request's end in microseconds, or the next number that was free. */
#define ID_SLACK 10000

static bool read_head(struct recording *recording, sqlite3_stmt *row,
                      struct recording_request *found)
{
    struct stored_bytes head = bytes_of_column(row, 3);

    found->id = (uint64_t)sqlite3_column_int64(row, 0);
    found->process = catalog_process(recording->catalog, (uint64_t)sqlite3_column_int64(row, 1));
    request_take_head(&head, &found->request);
    found->request.label =
        catalog_name(recording->catalog, (uint64_t)sqlite3_column_int64(row, 2)).text;
    if (head.is_damaged)
        database_fail(recording->database, SQLITE_CORRUPT);
    return !recording->database->error;
}

int recording_requests(struct recording *recording, const struct recording_query *query,
                       recording_request_visit *visit, void *context)
{
    struct database *database = recording->database;
    struct recording_request found;
    int result = 0;

    if (!recording->info.has_requests)
        return 0;
    catalog_start_query(recording->catalog);

    sqlite3_stmt *rows = DATABASE_QUERY(
        database, SELECT_REQUESTS "WHERE id >= ? AND id < ? ORDER BY id",
        query->from_ns / (int64_t)NS_PER_US, query->to_ns / (int64_t)NS_PER_US + ID_SLACK);
    while (!result && database_next(database, rows))
        if (catalog_matches(recording->catalog, query, (uint64_t)sqlite3_column_int64(rows, 1)) &&
            read_head(recording, rows, &found) && found.request.unix_ns >= query->from_ns &&
            found.request.unix_ns < query->to_ns)
            result = visit(context, &found);
    return result ? result : database_report(database, "read");
}

static bool read_explanation(struct recording *recording, struct request_room *room,
                             struct recording_request *found)
{
    struct database *database = recording->database;
    sqlite3_stmt *row = DATABASE_QUERY(
        database, "SELECT stacks, body FROM explanations WHERE id = ?", (int64_t)found->id);
    uint32_t stacks[REQUEST_STACK_SLOTS] = {0};

    if (!database_next(database, row)) {
        database_fail(database, SQLITE_CORRUPT);
        return false;
    }

    struct stored_bytes ids = bytes_of_column(row, 0), body = bytes_of_column(row, 1);
    for (size_t i = 0; i < ARRAY_LEN(stacks) && ids.at != ids.end; i++) {
        uint64_t id = take_varint(&ids);

        stacks[i] = id ? catalog_stack(recording->catalog, id) : 0;
    }
    request_take_explanation(&body, stacks, room, &found->request);
    if (ids.is_damaged || body.is_damaged)
        database_fail(database, SQLITE_CORRUPT);
    return !database->error;
}

int recording_request(struct recording *recording, uint64_t id, recording_request_visit *visit,
                      void *context)
{
    struct database *database = recording->database;
    struct recording_request found;
    struct request_room room;

    if (!recording->info.has_requests)
        return -ENOENT;

    sqlite3_stmt *row = DATABASE_QUERY(database, SELECT_REQUESTS "WHERE id = ?", (int64_t)id);
    if (database_next(database, row) && read_head(recording, row, &found) &&
        read_explanation(recording, &room, &found))
        return visit(context, &found);
    return database->error ? database_report(database, "read") : -ENOENT;
}

struct label_total {
    struct request_sum sum;
    uint64_t total_ns;
};

static void add_counter(struct recording *recording, const struct tally_key *key, uint64_t value,
                        struct table *labels)
{
    struct label_total *label = table_insert(labels, &key->thread);
    struct catalog_name name = catalog_name(recording->catalog, key->thread);
    unsigned kind = name.kind - NAME_FIRST_LABEL;

    if (!label) {
        database_fail(recording->database, SQLITE_NOMEM);
        return;
    }
    if (kind >= REQUEST_PROTOCOL_COUNT * REQUEST_ROLE_COUNT ||
        key->stack >= REQUESTS_FIRST_BUCKET + HISTOGRAM_BUCKET_LIMIT) {
        database_fail(recording->database, SQLITE_CORRUPT);
        return;
    }
    label->sum.protocol = kind / REQUEST_ROLE_COUNT;
    label->sum.role = kind % REQUEST_ROLE_COUNT;
    label->sum.label = name.text;
    if (key->stack == REQUESTS_FAILED)
        label->sum.errors = value;
    else if (key->stack == REQUESTS_TOTAL_NS)
        label->total_ns = value;
    else if (histogram_add(&label->sum.durations_ns,
                           histogram_bucket_value((unsigned)key->stack - REQUESTS_FIRST_BUCKET),
                           value))
        database_fail(recording->database, SQLITE_NOMEM);
}

static int compare_request_sums(const void *left, const void *right)
{
    const struct request_sum *a = left, *b = right;
    int order = compare_u64(b->durations_ns.sum, a->durations_ns.sum);

    return order ? order : strcmp(a->label, b->label);
}

int recording_request_sums(struct recording *recording, const struct recording_query *query,
                           struct request_sum **sums, size_t *count)
{
    struct recording_query range = {0};
    struct summation summation = summation_start(recording, &range, LAYER_REQUESTS);
    struct database *database = recording->database;
    struct table *labels = table_new(sizeof(uint64_t), sizeof(struct label_total));

    *count = 0;
    query_range(recording, query, LAYER_REQUESTS, &range.from_ns, &range.to_ns);
    summation_add_range(&summation, range.from_ns, range.to_ns);
    for (struct table_cursor at = {0};
         labels && !database->error && table_next(summation.tally, &at);)
        add_counter(recording, at.key, *(uint64_t *)at.value, labels);
    *sums = labels && !database->error ? calloc(table_count(labels) + 1, sizeof(**sums)) : NULL;
    for (struct table_cursor at = {0}; labels && table_next(labels, &at);) {
        struct label_total *label = at.value;

        label->sum.durations_ns.sum = label->total_ns;
        if (*sums)
            (*sums)[(*count)++] = label->sum;
        else
            histogram_reset(&label->sum.durations_ns);
    }
    if (*sums)
        qsort(*sums, *count, sizeof(**sums), compare_request_sums);
    else
        database_fail(database, SQLITE_NOMEM);
    table_free(labels);
    table_free(summation.tally);
    return database_report(database, "read");
}

void recording_free_request_sums(struct request_sum *sums, size_t count)
{
    for (size_t i = 0; i < count; i++)
        histogram_reset(&sums[i].durations_ns);
    free(sums);
}
