#include "recording/outbox.h"

#include <errno.h>
#include <stdlib.h>

#include "core/log.h"
#include "recording/reader.h"
#include "recording/tally.h"
#include "recording/writer.h"

#define UNSENT "WHERE is_unsent AND start_ns = ? AND mode = ? AND unit_ns = ? AND id <= ?"

struct outbox {
    struct store *store;
    unsigned file_number;
    struct recording *recording;
    enum sample_mode mode;
    int64_t key[4]; /* UNSENT's parameters */
};

static int reconnect(struct outbox *outbox)
{
    unsigned file_number = store_file_number(outbox->store);
    char reason[DATABASE_REASON_BYTES];
    struct database *database = database_open(outbox->store->real_path, DATABASE_READ, reason);

    if (!database)
        log_error("%s", reason);

    struct recording *recording = recording_adopt(database);
    if (!recording)
        return -EIO;
    recording_release(recording);
    DATABASE_RUN(database, "PRAGMA cache_size = -512");
    recording_close(outbox->recording);
    outbox->recording = recording;
    outbox->file_number = file_number;
    return 0;
}

struct outbox *outbox_open(struct store *store)
{
    struct outbox *outbox = calloc(1, sizeof(*outbox));

    if (!outbox) {
        log_no_memory();
        return NULL;
    }
    outbox->store = store;
    if (!reconnect(outbox))
        return outbox;
    free(outbox);
    return NULL;
}

void outbox_close(struct outbox *outbox)
{
    if (!outbox)
        return;
    recording_close(outbox->recording);
    free(outbox);
}

static void describe(struct outbox *outbox, const struct chunk_row *first,
                     struct unsent_range *unsent)
{
    struct database *database = outbox->recording->database;
    int64_t key[] = {first->start_ns, first->mode, (int64_t)first->unit_ns,
                     DATABASE_VALUE(database, 0, "SELECT max(id) FROM chunks")};
    sqlite3_stmt *rows = database_query(database, SELECT_CHUNKS UNSENT, key, ARRAY_LEN(key));
    struct recording_query range = {first->from_ns, first->to_ns, .mode = first->mode};

    memcpy(outbox->key, key, sizeof(key));
    outbox->mode = first->mode;
    for (struct chunk_row row; row_next(database, rows, &row);) {
        range.from_ns = earlier(range.from_ns, row.from_ns);
        range.to_ns = later(range.to_ns, row.to_ns);
    }
    *unsent = (struct unsent_range){range.mode, recording_hertz(outbox->recording, &range, NULL),
                                    range.from_ns, range.to_ns};
    if (range.mode == MODE_CPU)
        unsent->hertz = (unsigned)(NS_PER_SEC / first->unit_ns);
}

int outbox_next(struct outbox *outbox, struct unsent_range *unsent)
{
    if (outbox->file_number != store_file_number(outbox->store) && reconnect(outbox))
        return -EIO;

    struct recording *recording = outbox->recording;
    struct chunk_row first;
    /* The recorder's memory must not grow with the processes that have come and gone. */
    catalog_free(recording->catalog);
    recording->catalog = NULL;

    int error = recording_refresh(recording);
    if (error)
        return error;

    sqlite3_stmt *rows = DATABASE_QUERY(recording->database,
                                        SELECT_CHUNKS "WHERE is_unsent ORDER BY start_ns LIMIT 1");
    bool is_found = row_next(recording->database, rows, &first);
    if (is_found)
        describe(outbox, &first, unsent);
    error = database_report(recording->database, "read");
    if (error || !is_found)
        recording_release(recording);
    return error ? error : is_found;
}

int outbox_read(struct outbox *outbox, recording_visit *visit, void *context)
{
    struct database *database = outbox->recording->database;
    struct recording_query query = {.mode = outbox->mode};
    struct summation summation = {outbox->recording, &query, query.mode, .tally = tally_new()};
    int error = 0;

    if (summation.tally) {
        sqlite3_stmt *rows =
            database_query(database, SELECT_CHUNKS UNSENT, outbox->key, ARRAY_LEN(outbox->key));

        for (struct chunk_row row; row_next(database, rows, &row);)
            summation_add_row(&summation, &row, 0, INT64_MAX);
        error = summation_visit(&summation, outbox->key[0], visit, context);
    } else {
        database_fail(database, SQLITE_NOMEM);
    }
    table_free(summation.tally);
    if (!error)
        error = database_report(database, "read");
    recording_release(outbox->recording);
    return error;
}

struct stacks *outbox_stacks(const struct outbox *outbox)
{
    return recording_stacks(outbox->recording);
}

/* Before 3.51.3, two connections that write and checkpoint one log can damage the database. */
bool outbox_mark_sent(struct outbox *outbox)
{
    struct store *store = outbox->store;

    recording_release(outbox->recording);
    pthread_mutex_lock(&store->lock);

    struct database *database = store->database;
    bool is_same_file = outbox->file_number == store->file_number && !store->loss;
    database->error = 0;
    if (is_same_file)
        database_run(database, database_query(database, "UPDATE chunks SET is_unsent = 0 " UNSENT,
                                              outbox->key, ARRAY_LEN(outbox->key)));

    bool is_done = !database->error && !store->loss;
    pthread_mutex_unlock(&store->lock);
    return is_done;
}
