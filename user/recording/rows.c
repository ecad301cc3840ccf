#include "recording/rows.h"

enum {
    COLUMN_ID,
    COLUMN_LEVEL,
    COLUMN_MODE,
    COLUMN_STATE,
    COLUMN_HAS_SAMPLES,
    COLUMN_START,
    COLUMN_FROM,
    COLUMN_TO,
    COLUMN_UNIT,
    COLUMN_WEIGHT,
    COLUMN_THREADS,
};

bool row_next(struct database *database, sqlite3_stmt *statement, struct chunk_row *row)
{
    if (!database_next(database, statement))
        return false;
    *row = (struct chunk_row){
        .id = sqlite3_column_int64(statement, COLUMN_ID),
        .level = sqlite3_column_int(statement, COLUMN_LEVEL),
        .mode = (unsigned)sqlite3_column_int(statement, COLUMN_MODE),
        .state = sqlite3_column_int(statement, COLUMN_STATE),
        .has_samples = sqlite3_column_int(statement, COLUMN_HAS_SAMPLES),
        .start_ns = clamp_time(sqlite3_column_int64(statement, COLUMN_START)),
        .from_ns = clamp_time(sqlite3_column_int64(statement, COLUMN_FROM)),
        .to_ns = clamp_time(sqlite3_column_int64(statement, COLUMN_TO)),
        .unit_ns = (uint64_t)sqlite3_column_int64(statement, COLUMN_UNIT),
        .weight = (uint64_t)sqlite3_column_int64(statement, COLUMN_WEIGHT),
        .statement = statement,
    };
    if (row->level < LEVEL_OUTBOX || row->level > LEVEL_TOP || row->mode >= LAYER_LIMIT ||
        !row->unit_ns || row->unit_ns > NS_PER_SEC || row->from_ns < row->start_ns ||
        row->to_ns <= row->from_ns || row->to_ns > row->start_ns + level_period_ns(row->level))
        database_fail(database, SQLITE_CORRUPT);
    return !database->error;
}

struct chunk_cursor row_open_totals(const struct chunk_row *row)
{
    return (struct chunk_cursor){
        .threads = bytes_of_column(row->statement, COLUMN_THREADS),
        .start_ns = row->start_ns,
        .has_single_samples = row->level <= LEVEL_SAMPLES,
    };
}

struct chunk_cursor row_open_body(struct database *database, const struct chunk_row *row)
{
    struct chunk_cursor cursor = row_open_totals(row);
    sqlite3_stmt *body =
        DATABASE_QUERY(database, "SELECT body FROM bodies WHERE chunk = ?", row->id);

    if (database_next(database, body))
        cursor.body = bytes_of_column(body, 0);
    else
        cursor.body.is_damaged = true;
    return cursor;
}

void row_close(struct database *database, struct chunk_cursor *cursor)
{
    int error = chunk_cursor_end(cursor);

    if (error)
        database_fail(database, error);
}

void row_insert(struct database *database, const struct chunk_row *row, const struct chunk *chunk,
                bool is_unsent)
{
    sqlite3_stmt *insert = DATABASE_QUERY(
        database, "INSERT INTO chunks VALUES (NULL, ?, ?, ?, 0, ?, ?, ?, ?, ?, ?, ?, ?)",
        row->level, row->start_ns, row->mode, row->level <= LEVEL_MINUTE, is_unsent, row->from_ns,
        row->to_ns, (int64_t)row->unit_ns, (int64_t)chunk->weight,
        (int64_t)(chunk->threads.size_bytes + chunk->body.size_bytes));

    database_bind_blob(insert, 11, chunk->threads.data, chunk->threads.size_bytes);

    int64_t id = database_run(database, insert);
    insert = DATABASE_QUERY(database, "INSERT INTO bodies VALUES (?, ?)", id);
    database_bind_blob(insert, 2, chunk->body.data, chunk->body.size_bytes);
    database_run(database, insert);
}
