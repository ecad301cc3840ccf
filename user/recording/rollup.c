#include "recording/rollup.h"

#include <stdlib.h>

#include "recording/rows.h"
#include "recording/tally.h"

/* Samples that come later than this go into a second chunk for the same period. */
#define LATENESS_NS (10 * (int64_t)NS_PER_SEC)
/* These two bound the memory, whatever the number of threads and stacks. */
#define MAX_TALLY_ENTRIES 65536
#define MAX_CHUNK_BYTES (2 * MIB)

struct rollup {
    struct database *database;
    struct chunk_row row;
    struct chunk sums;
    struct table *tally;
};

struct rollup_sum {
    struct tally_key key;
    uint64_t weight;
};

static int compare_ids(uint64_t a_thread, uint64_t a_stack, uint64_t b_thread, uint64_t b_stack)
{
    return a_thread != b_thread ? compare_u64(a_thread, b_thread) : compare_u64(a_stack, b_stack);
}

static int compare_sums(const void *left, const void *right)
{
    const struct tally_key *a = left, *b = right;

    return compare_ids(a->thread, a->stack, b->thread, b->stack);
}

static struct chunk_cursor open_sums(const struct chunk *chunk)
{
    return (struct chunk_cursor){.threads = bytes_of_out(&chunk->threads),
                                 .body = bytes_of_out(&chunk->body)};
}

static void write_sums(struct rollup *rollup)
{
    if (rollup->sums.weight)
        row_insert(rollup->database, &rollup->row, &rollup->sums, false);
    chunk_free(&rollup->sums);
}

/* Both sides are sorted, so they are added without being unpacked. */
static void merge(struct rollup *rollup, struct chunk_cursor *added)
{
    struct chunk merged = CHUNK_EMPTY;
    struct chunk_cursor old = open_sums(&rollup->sums);
    const struct chunk_entry *a = &old.entry, *b = &added->entry;
    bool has_old = chunk_next(&old), has_added = chunk_next(added);

    while (has_old || has_added) {
        int order = !has_added ? -1
                    : !has_old ? 1
                               : compare_ids(a->thread, a->stack, b->thread, b->stack);
        const struct chunk_entry *first = order <= 0 ? a : b;

        chunk_put_sum(&merged, first->thread, first->stack,
                      first->weight + (order ? 0 : b->weight));
        if (order <= 0)
            has_old = chunk_next(&old);
        if (order >= 0)
            has_added = chunk_next(added);
    }
    if (chunk_end_sums(&merged))
        database_fail(rollup->database, SQLITE_NOMEM);
    chunk_free(&rollup->sums);
    rollup->sums = merged;
    if (merged.threads.size_bytes + merged.body.size_bytes > MAX_CHUNK_BYTES)
        write_sums(rollup);
}

static void merge_tally(struct rollup *rollup)
{
    struct rollup_sum *sums = calloc(table_count(rollup->tally) + 1, sizeof(*sums));
    struct chunk sorted = CHUNK_EMPTY;
    size_t count = 0;

    for (struct table_cursor at = {0}; sums && table_next(rollup->tally, &at);)
        sums[count++] =
            (struct rollup_sum){*(const struct tally_key *)at.key, *(uint64_t *)at.value};
    if (count)
        qsort(sums, count, sizeof(*sums), compare_sums);
    for (size_t i = 0; i < count; i++)
        chunk_put_sum(&sorted, sums[i].key.thread, sums[i].key.stack, sums[i].weight);
    if (chunk_end_sums(&sorted) || !sums) {
        database_fail(rollup->database, SQLITE_NOMEM);
    } else {
        struct chunk_cursor cursor = open_sums(&sorted);

        merge(rollup, &cursor);
    }
    free(sums);
    chunk_free(&sorted);
    table_clear(rollup->tally);
}

static void add_samples(struct rollup *rollup, struct chunk_cursor *cursor)
{
    while (!rollup->database->error && chunk_next(cursor)) {
        const struct chunk_entry *sample = &cursor->entry;

        if (!tally_add(rollup->tally, sample->thread, sample->stack, sample->weight))
            database_fail(rollup->database, SQLITE_NOMEM);
        if (table_count(rollup->tally) >= MAX_TALLY_ENTRIES)
            merge_tally(rollup);
    }
}

#define SAME_PERIOD                                                                                \
    "WHERE level = ? AND start_ns >= ? AND start_ns < ? AND mode = ? AND unit_ns = ?"              \
    " AND state != 1 AND state = 0"

/* Sums `first` and its like. Rates differ in `unit_ns`, so they are never summed together. */
static void sum_period(struct rollup *rollup, const struct chunk_row *first)
{
    struct database *database = rollup->database;
    int64_t period_ns = level_period_ns(first->level + 1);
    int64_t start_ns = round_down(first->start_ns, period_ns);
    int64_t key[] = {first->level, start_ns, start_ns + period_ns, first->mode,
                     (int64_t)first->unit_ns};
    sqlite3_stmt *rows = database_query(database, SELECT_CHUNKS SAME_PERIOD, key, ARRAY_LEN(key));

    rollup->row = *first;
    rollup->row.level++;
    rollup->row.start_ns = rollup->row.from_ns = start_ns;
    rollup->row.to_ns = start_ns + period_ns;
    for (struct chunk_row row; row_next(database, rows, &row);) {
        struct chunk_cursor cursor = row_open_body(database, &row);

        if (row.level == LEVEL_SAMPLES)
            add_samples(rollup, &cursor);
        else
            merge(rollup, &cursor);
        row_close(database, &cursor);
    }
    if (table_count(rollup->tally))
        merge_tally(rollup);
    write_sums(rollup);
    database_run(database, database_query(database, "UPDATE chunks SET state = 1 " SAME_PERIOD, key,
                                          ARRAY_LEN(key)));
    if (!sqlite3_changes(database->handle))
        database_fail(database, SQLITE_CORRUPT);
}

/*
 * Periods that lie ahead were recorded before the clock was set back. Left to choose, SQLite would
 * take the other index, and read every chunk of the file at every commit.
 */
static bool find_finished(struct database *database, int level, int64_t now_ns,
                          struct chunk_row *row)
{
    int64_t period_ns = level_period_ns(level + 1);
    sqlite3_stmt *rows = DATABASE_QUERY(
        database,
        SELECT_CHUNKS "INDEXED BY chunks_not_summed WHERE level = ? AND state != 1 AND state = 0"
                      " AND (start_ns < ? OR start_ns >= ?) LIMIT 1",
        level, round_down(now_ns - LATENESS_NS, period_ns),
        round_up(now_ns + LATENESS_NS, period_ns));
    bool is_found = row_next(database, rows, row);

    sqlite3_reset(rows);
    return is_found;
}

void rollup_run(struct database *database, int64_t now_ns)
{
    struct rollup rollup = {database, .sums = CHUNK_EMPTY, .tally = tally_new()};

    if (!rollup.tally) {
        database_fail(database, SQLITE_NOMEM);
        return;
    }
    for (int level = LEVEL_SAMPLES; level < LEVEL_TOP; level++)
        for (struct chunk_row first; find_finished(database, level, now_ns, &first);)
            sum_period(&rollup, &first);
    table_free(rollup.tally);
}
