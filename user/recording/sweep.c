/* Marks the ids that are still in use, and deletes the rest. */
#include "core/table.h"
#include "recording/retention.h"
#include "recording/rows.h"

#define MARK_WORDS 8
#define MARKS_PER_ENTRY (MARK_WORDS * UINT64_C(64))

/* Ids only grow, so the marks are a bitmap in pieces. */
static void mark(struct database *database, struct table *marks, uint64_t id)
{
    uint64_t *words = table_insert(marks, &(uint64_t){id / MARKS_PER_ENTRY});

    if (words)
        words[id % MARKS_PER_ENTRY / 64] |= UINT64_C(1) << id % 64;
    else
        database_fail(database, SQLITE_NOMEM);
}

static bool is_marked(const struct table *marks, uint64_t id)
{
    const uint64_t *words = table_find(marks, &(uint64_t){id / MARKS_PER_ENTRY});

    return words && words[id % MARKS_PER_ENTRY / 64] >> id % 64 & 1;
}

/* A summed chunk names nothing that its sum does not. */
static void mark_chunks(struct database *database, struct table *threads, struct table *stacks,
                        struct table *names)
{
    sqlite3_stmt *rows = DATABASE_QUERY(database, SELECT_CHUNKS "WHERE state != 1");

    for (struct chunk_row row; row_next(database, rows, &row);) {
        struct chunk_cursor cursor = row_open_totals(&row);

        while (chunk_next_thread(&cursor))
            mark(database, row.mode > LAYER_USAGE ? names : threads, cursor.entry.thread);
        row_close(database, &cursor);
        if (row.mode >= LAYER_USAGE)
            continue;
        for (cursor = row_open_body(database, &row); chunk_next(&cursor);)
            mark(database, stacks, cursor.entry.stack);
        row_close(database, &cursor);
    }
}

static void mark_residents(struct database *database, struct table *threads)
{
    sqlite3_stmt *rows = DATABASE_QUERY(database, "SELECT body FROM residents");

    while (database_next(database, rows)) {
        uint64_t thread = 0;

        for (struct stored_bytes bytes = bytes_of_column(rows, 0); bytes.at != bytes.end;
             take_varint(&bytes))
            mark(database, threads, thread += take_varint(&bytes));
    }
}

static void mark_column(struct database *database, struct table *marks, const char *sql)
{
    sqlite3_stmt *rows = DATABASE_QUERY(database, sql);

    while (database_next(database, rows))
        mark(database, marks, (uint64_t)sqlite3_column_int64(rows, 0));
}

static void mark_varints(struct database *database, struct table *marks, const char *sql)
{
    sqlite3_stmt *rows = DATABASE_QUERY(database, sql);

    while (database_next(database, rows))
        for (struct stored_bytes bytes = bytes_of_column(rows, 0); bytes.at != bytes.end;)
            mark(database, marks, take_varint(&bytes));
}

static void delete_unmarked(struct database *database, const struct table *marks,
                            const char *select_sql, const char *delete_sql)
{
    sqlite3_stmt *rows = DATABASE_QUERY(database, select_sql);

    while (database_next(database, rows))
        if (!is_marked(marks, (uint64_t)sqlite3_column_int64(rows, 0)))
            DATABASE_RUN(database, delete_sql, sqlite3_column_int64(rows, 0));
}

void retention_sweep(struct database *database, int64_t current_run)
{
    struct table *threads = table_new(sizeof(uint64_t), MARK_WORDS * sizeof(uint64_t));
    struct table *stacks = table_new(sizeof(uint64_t), MARK_WORDS * sizeof(uint64_t));
    struct table *frames = table_new(sizeof(uint64_t), MARK_WORDS * sizeof(uint64_t));
    struct table *names = table_new(sizeof(uint64_t), MARK_WORDS * sizeof(uint64_t));

    if (!threads || !stacks || !frames || !names)
        database_fail(database, SQLITE_NOMEM);
    mark_chunks(database, threads, stacks, names);
    mark_residents(database, threads);
    mark_column(database, threads,
                "SELECT thread FROM kills UNION ALL SELECT thread FROM requests");
    mark_column(database, names, "SELECT label FROM requests");
    mark_varints(database, stacks, "SELECT stacks FROM explanations");
    delete_unmarked(database, names, "SELECT id FROM names ORDER BY id",
                    "DELETE FROM names WHERE id = ?");
    delete_unmarked(database, threads, "SELECT id FROM threads ORDER BY id",
                    "DELETE FROM threads WHERE id = ?");
    delete_unmarked(database, stacks, "SELECT id FROM stacks ORDER BY id",
                    "DELETE FROM stacks WHERE id = ?");
    mark_varints(database, frames, "SELECT frames FROM stacks");
    delete_unmarked(database, frames, "SELECT id FROM frames ORDER BY id",
                    "DELETE FROM frames WHERE id = ?");
    DATABASE_RUN(database, "DELETE FROM processes WHERE id NOT IN (SELECT process FROM threads)");
    DATABASE_RUN(database, "DELETE FROM runs WHERE id != ? AND id NOT IN (SELECT run FROM spans)",
                 current_run);
    /* A warning is said once, and holds for the rest of its run. */
    DATABASE_RUN(database, "DELETE FROM warnings WHERE run NOT IN (SELECT id FROM runs)");
    table_free(threads);
    table_free(stacks);
    table_free(frames);
    table_free(names);
}
