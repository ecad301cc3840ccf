#include "recording/retention.h"

#include "recording/rows.h"

/* What a chunk's row and index entries add to its `size`. */
#define ROW_BYTES "100"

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

/* Returns whether any went. */
static bool drop_requests_before(struct database *database, int64_t cutoff_ns)
{
    int64_t id = cutoff_ns / (int64_t)NS_PER_US;
    int64_t size_bytes =
        DATABASE_VALUE(database, 0, "SELECT sum(size) FROM requests WHERE id < ?", id);

    if (!size_bytes)
        return false;
    DATABASE_RUN(database, "DELETE FROM requests WHERE id < ?", id);
    DATABASE_RUN(database, "DELETE FROM explanations WHERE id < ?", id);
    DATABASE_RUN(database, "UPDATE facts SET value = value - ? WHERE name = 'request_bytes'",
                 size_bytes);
    return true;
}

bool retention_limit_requests(struct database *database, uint64_t limit_bytes)
{
    uint64_t present_bytes = (uint64_t)DATABASE_VALUE(
        database, 0, "SELECT value FROM facts WHERE name = 'request_bytes'");

    if (present_bytes <= limit_bytes)
        return false;

    sqlite3_stmt *rows =
        DATABASE_QUERY(database, "SELECT (id + 1) * 1000, size FROM requests ORDER BY id");
    return drop_requests_before(database,
                                time_at_size(database, rows, present_bytes - limit_bytes));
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
    DATABASE_RUN(database, "DELETE FROM residents WHERE unix_ns < ?", cutoff_ns);
    DATABASE_RUN(database, "DELETE FROM kills WHERE unix_ns < ?", cutoff_ns);
    dropped += drop_requests_before(database, cutoff_ns);
    return dropped;
}
