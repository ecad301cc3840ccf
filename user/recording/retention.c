#include "recording/retention.h"

#include "core/table.h"
#include "recording/rows.h"

/* What a chunk's row and index entries add to its `size`. */
#define ROW_BYTES "100"
#define MARK_WORDS 8
#define MARKS_PER_ENTRY (MARK_WORDS * UINT64_C(64))

uint64_t retention_used_bytes(struct database *database)
{
    int64_t pages = DATABASE_VALUE(database, 0, "PRAGMA page_count");
    int64_t free_pages = DATABASE_VALUE(database, 0, "PRAGMA freelist_count");

    return (uint64_t)((pages - free_pages) * DATABASE_VALUE(database, 0, "PRAGMA page_size"));
}

/* The first column of the row at which the second adds up to `size_bytes`, or of the last row. */
static int64_t time_at_size(struct database *database, sqlite3_stmt *rows, uint64_t size_bytes)
{
    int64_t unix_ns = 0;

    for (uint64_t seen = 0; seen < size_bytes && database_next(database, rows);) {
        unix_ns = clamp_time(sqlite3_column_int64(rows, 0));
        seen += (uint64_t)sqlite3_column_int64(rows, 1);
    }
    sqlite3_reset(rows);
    return unix_ns;
}

#define DELETE_CHUNKS(database, where, ...)                                                        \
    do {                                                                                           \
        DATABASE_RUN(database,                                                                     \
                     "DELETE FROM bodies WHERE chunk IN (SELECT id FROM chunks " where ")",        \
                     __VA_ARGS__);                                                                 \
        DATABASE_RUN(database, "DELETE FROM chunks " where, __VA_ARGS__);                          \
    } while (0)

#define SAMPLES_OF_MINUTE                                                                          \
    "SELECT min(is_unsent) FROM chunks AS s WHERE s.level = 0 AND s.start_ns = chunks.start_ns"    \
    " AND s.mode = chunks.mode AND s.state = 1"

static void merge_minutes(struct database *database, int64_t to_ns)
{
    int64_t from_ns =
        DATABASE_VALUE(database, to_ns, "SELECT min(start_ns) FROM chunks WHERE level = 0");

    /* What is still to be pushed goes as its minute; or, if a part of that has gone, as it is. */
    DATABASE_RUN(database,
                 "UPDATE chunks SET has_samples = 0, is_unsent = ifnull((" SAMPLES_OF_MINUTE "), 0)"
                 " WHERE level = 1 AND start_ns >= ? AND start_ns < ? AND has_samples",
                 from_ns, to_ns);
    DATABASE_RUN(database,
                 "UPDATE chunks SET level = -1, state = 2 WHERE level = 0 AND start_ns < ?"
                 " AND state = 1 AND is_unsent AND NOT (" SAMPLES_OF_MINUTE ")",
                 to_ns);
    DELETE_CHUNKS(database, "WHERE level = 0 AND start_ns < ? AND state = 1", to_ns);
    DATABASE_RUN(database,
                 "INSERT INTO facts VALUES ('merged_to_ns', ?1)"
                 " ON CONFLICT DO UPDATE SET value = max(value, ?1)",
                 to_ns);
}

void retention_merge_oldest(struct database *database, uint64_t wanted_bytes, uint64_t kept_bytes)
{
    uint64_t present_bytes = (uint64_t)DATABASE_VALUE(
        database, 0, "SELECT sum(size + " ROW_BYTES ") FROM chunks WHERE level = 0");

    if (present_bytes <= kept_bytes)
        return;

    sqlite3_stmt *rows = DATABASE_QUERY(database,
                                        "SELECT start_ns + ?, size + " ROW_BYTES " FROM chunks"
                                        " WHERE level = 0 AND state = 1 ORDER BY start_ns",
                                        MINUTE_NS);
    int64_t to_ns = time_at_size(database, rows, min_u64(wanted_bytes, present_bytes - kept_bytes));
    if (to_ns)
        merge_minutes(database, to_ns);
}

int64_t retention_cutoff_ns(struct database *database, int64_t now_ns, uint64_t keep_ns)
{
    int64_t left_ns = (int64_t)min_u64(keep_ns, LAST_TIME_NS), longest_break_ns = left_ns / 2;
    int64_t at_ns = now_ns;
    sqlite3_stmt *spans =
        DATABASE_QUERY(database, "SELECT from_ns, to_ns FROM spans ORDER BY to_ns DESC");

    while (database_next(database, spans)) {
        int64_t from_ns = earlier(clamp_time(sqlite3_column_int64(spans, 0)), at_ns);
        int64_t to_ns = earlier(clamp_time(sqlite3_column_int64(spans, 1)), at_ns);
        int64_t break_ns = earlier(at_ns - to_ns, longest_break_ns);

        if (break_ns >= left_ns)
            break;
        left_ns -= break_ns;
        at_ns = to_ns;
        if (to_ns - from_ns >= left_ns)
            break;
        left_ns -= to_ns - from_ns;
        at_ns = from_ns;
    }
    sqlite3_reset(spans);
    return later(0, at_ns - left_ns);
}

int64_t retention_oldest_part_ns(struct database *database, double fraction)
{
    int64_t total_bytes = DATABASE_VALUE(
        database, 0, "SELECT sum(size + " ROW_BYTES ") FROM chunks WHERE level IN (0, 1)");
    sqlite3_stmt *rows = DATABASE_QUERY(database, "SELECT to_ns, size + " ROW_BYTES
                                                  " FROM chunks WHERE level IN (0, 1) ORDER BY 1");

    return time_at_size(database, rows, (uint64_t)(fraction * (double)total_bytes) + 1);
}

bool retention_drop_before(struct database *database, int64_t cutoff_ns)
{
    int dropped = 0;

    /* A minute that has only its sums cannot be cut in two. */
    if (DATABASE_VALUE(database, 0,
                       "SELECT 1 FROM chunks WHERE level = 1 AND start_ns = ? AND NOT has_samples",
                       round_down(cutoff_ns, MINUTE_NS)))
        cutoff_ns = round_up(cutoff_ns, MINUTE_NS);

    /* Sums that reach back past the cutoff go whole, and what they summed stands for itself. */
    for (int level = LEVEL_TOP; level >= LEVEL_MINUTE; level--) {
        DELETE_CHUNKS(database, "WHERE level = ? AND start_ns < ?", level, cutoff_ns);
        if (!sqlite3_changes(database->handle))
            continue;
        dropped++;
        DATABASE_RUN(database,
                     "UPDATE chunks SET state = 2 WHERE level = ? AND start_ns < ? AND state = 1",
                     level - 1, round_up(cutoff_ns, level_period_ns(level)));
    }
    DELETE_CHUNKS(database, "WHERE level IN (-1, 0) AND start_ns < ?1 AND to_ns <= ?1", cutoff_ns);
    dropped += sqlite3_changes(database->handle);

    DATABASE_RUN(database, "DELETE FROM spans WHERE to_ns <= ?", cutoff_ns);
    DATABASE_RUN(database, "UPDATE spans SET from_ns = ?1 WHERE from_ns < ?1", cutoff_ns);
    DATABASE_RUN(database, "DELETE FROM losses WHERE unix_ns < ?", cutoff_ns);
    return dropped;
}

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
static void mark_chunks(struct database *database, struct table *threads, struct table *stacks)
{
    sqlite3_stmt *rows = DATABASE_QUERY(database, SELECT_CHUNKS "WHERE state != 1");

    for (struct chunk_row row; row_next(database, rows, &row);) {
        struct chunk_cursor cursor = row_open_totals(&row);

        while (chunk_next_thread(&cursor))
            mark(database, threads, cursor.entry.thread);
        row_close(database, &cursor);
        for (cursor = row_open_body(database, &row); chunk_next(&cursor);)
            mark(database, stacks, cursor.entry.stack);
        row_close(database, &cursor);
    }
}

static void mark_frames(struct database *database, struct table *frames)
{
    sqlite3_stmt *rows = DATABASE_QUERY(database, "SELECT frames FROM stacks");

    while (database_next(database, rows))
        for (struct bytes bytes = bytes_of_column(rows, 0); bytes.at != bytes.end;)
            mark(database, frames, take_varint(&bytes));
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

    if (!threads || !stacks || !frames)
        database_fail(database, SQLITE_NOMEM);
    mark_chunks(database, threads, stacks);
    delete_unmarked(database, threads, "SELECT id FROM threads ORDER BY id",
                    "DELETE FROM threads WHERE id = ?");
    delete_unmarked(database, stacks, "SELECT id FROM stacks ORDER BY id",
                    "DELETE FROM stacks WHERE id = ?");
    mark_frames(database, frames);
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
}
