#include <errno.h>
#include <stdlib.h>

#include "core/array.h"
#include "recording/reader.h"
#include "recording/tally.h"

bool minute_is_merged(struct recording *recording, unsigned layer, int64_t unix_ns)
{
    return DATABASE_VALUE(recording->database, 0,
                          "SELECT 1 FROM chunks WHERE level = 1 AND start_ns = ? AND mode = ?"
                          " AND NOT has_samples",
                          round_down(unix_ns, MINUTE_NS), layer);
}

void query_range(struct recording *recording, const struct recording_query *query, unsigned layer,
                 int64_t *from_ns, int64_t *to_ns)
{
    *from_ns = later(clamp_time(query->from_ns), recording->info.from_ns);
    *to_ns = later(earlier(query->to_ns, recording->info.to_ns), *from_ns);
    if (*from_ns == *to_ns)
        return;
    if (minute_is_merged(recording, layer, *from_ns))
        *from_ns = round_down(*from_ns, MINUTE_NS);
    if (minute_is_merged(recording, layer, *to_ns))
        *to_ns = round_up(*to_ns, MINUTE_NS);
}

static void fill_profile(struct summation *summation, struct profile *profile)
{
    struct recording_catalog *catalog = summation->recording->catalog;
    struct database *database = summation->recording->database;

    for (struct table_cursor at = {0}; !database->error && table_next(summation->tally, &at);) {
        const struct tally_key *key = at.key;
        uint64_t weight_ns = *(uint64_t *)at.value, whole = weight_ns / profile->unit_ns;
        /* In two parts, so that a whole number of samples stays exact. */
        double value =
            (double)whole + (double)(weight_ns % profile->unit_ns) / (double)profile->unit_ns;

        if (profile_add(profile, catalog_thread_name(catalog, key->thread),
                        catalog_stack(catalog, key->stack), value))
            database_fail(database, SQLITE_NOMEM);
    }
}

int recording_profile(struct recording *recording, const struct recording_query *query,
                      struct profile **profile)
{
    struct summation summation = summation_start(recording, query, query->mode);
    struct recording_query range = *query;
    bool is_mixed;

    query_range(recording, query, query->mode, &range.from_ns, &range.to_ns);
    *profile = profile_new(recording_stacks(recording), query->mode,
                           recording_hertz(recording, &range, &is_mixed));
    if (*profile) {
        (*profile)->has_mixed_rates = is_mixed;
        (*profile)->from_ns = later(range.from_ns, recording->info.from_ns);
        (*profile)->to_ns = later(earlier(range.to_ns, recording->info.to_ns), (*profile)->from_ns);
        summation_add_range(&summation, range.from_ns, range.to_ns);
        fill_profile(&summation, *profile);
    } else {
        database_fail(recording->database, SQLITE_NOMEM);
    }
    table_free(summation.tally);

    int error = database_report(recording->database, "read");
    if (error) {
        profile_free(*profile);
        *profile = NULL;
    }
    return error;
}

static int add_to_process(void *context, const struct recording_row *row)
{
    struct recording_process *process = table_insert(context, &row->process->id);

    if (!process)
        return -ENOMEM;
    if (!process->comm)
        *process = *row->process;
    process->weight_ns += row->weight_ns;
    return 0;
}

static int compare_processes(const void *left, const void *right)
{
    const struct recording_process *a = left, *b = right;

    return a->weight_ns != b->weight_ns ? compare_u64(b->weight_ns, a->weight_ns)
                                        : compare_u64(a->id, b->id);
}

int recording_processes(struct recording *recording, const struct recording_query *query,
                        struct recording_process **processes, size_t *count)
{
    struct summation summation = summation_start(recording, query, query->mode);
    struct table *by_id = table_new(sizeof(uint64_t), sizeof(**processes));
    int64_t from_ns, to_ns;

    *processes = NULL;
    *count = 0;
    summation.ignores_stacks = true;
    query_range(recording, query, query->mode, &from_ns, &to_ns);
    summation_add_range(&summation, from_ns, to_ns);
    if (by_id && summation.tally && !summation_visit(&summation, from_ns, add_to_process, by_id) &&
        !recording->database->error)
        *processes = calloc(table_count(by_id) + 1, sizeof(**processes));
    if (*processes) {
        for (struct table_cursor at = {0}; table_next(by_id, &at);)
            (*processes)[(*count)++] = *(struct recording_process *)at.value;
        qsort(*processes, *count, sizeof(**processes), compare_processes);
    } else {
        database_fail(recording->database, SQLITE_NOMEM);
    }
    table_free(by_id);
    table_free(summation.tally);
    return database_report(recording->database, "read");
}

/* The first time from `from_ns` on that lies in a minute with data, or INT64_MAX. */
static int64_t next_data_ns(struct recording *recording, enum sample_mode mode, int64_t from_ns)
{
    int64_t next_ns = INT64_MAX;

    for (int level = LEVEL_SAMPLES; level <= LEVEL_MINUTE; level++) {
        int64_t start_ns =
            DATABASE_VALUE(recording->database, INT64_MAX,
                           "SELECT start_ns FROM chunks WHERE level = ? AND start_ns >= ?"
                           " AND mode = ? ORDER BY start_ns LIMIT 1",
                           level, round_down(from_ns, MINUTE_NS), mode);

        next_ns = earlier(next_ns, start_ns);
    }
    return later(next_ns, from_ns);
}

struct sample_list {
    struct recording_row *rows;
    size_t count, capacity;
};

static int compare_times(const void *left, const void *right)
{
    const struct recording_row *a = left, *b = right;

    return (a->unix_ns > b->unix_ns) - (a->unix_ns < b->unix_ns);
}

static void list_samples(struct summation *summation, const struct chunk_row *row, int64_t from_ns,
                         int64_t to_ns, struct sample_list *list)
{
    struct database *database = summation->recording->database;
    struct recording_catalog *catalog = summation->recording->catalog;
    struct chunk_cursor cursor = row_open_body(database, row);
    const struct chunk_entry *sample = &cursor.entry;

    while (!database->error && chunk_next(&cursor)) {
        uint64_t weight_ns = sample_weight_ns(row, sample, from_ns, to_ns);

        if (!weight_ns || !catalog_matches(catalog, summation->query, sample->thread))
            continue;
        if (ARRAY_RESERVE(list->rows, list->capacity, list->count + 1))
            database_fail(database, SQLITE_NOMEM);
        else
            list->rows[list->count++] = (struct recording_row){
                .unix_ns = later(sample->unix_ns, from_ns),
                .weight_ns = weight_ns,
                .process = catalog_process(catalog, sample->thread),
                .thread_name = catalog_thread_name(catalog, sample->thread),
                .stack = catalog_stack(catalog, sample->stack),
                .tid = sample->tid,
                .cpu = sample->cpu,
            };
    }
    row_close(database, &cursor);
}

/* The range lies within one minute, whose chunks may overlap in time. */
static int visit_samples(struct summation *summation, int64_t from_ns, int64_t to_ns,
                         recording_visit *visit, void *context)
{
    struct database *database = summation->recording->database;
    struct sample_list list = {0};
    int result = 0;
    sqlite3_stmt *rows = DATABASE_QUERY(
        database,
        SELECT_CHUNKS "WHERE level = 0 AND start_ns = ? AND mode = ? AND to_ns > ? AND from_ns < ?",
        round_down(from_ns, MINUTE_NS), summation->query->mode, from_ns, to_ns);

    for (struct chunk_row row; row_next(database, rows, &row);)
        list_samples(summation, &row, from_ns, to_ns, &list);
    if (list.count)
        qsort(list.rows, list.count, sizeof(*list.rows), compare_times);
    for (size_t i = 0; i < list.count && !result && !database->error; i++)
        result = visit(context, &list.rows[i]);
    free(list.rows);
    return result;
}

int recording_scan(struct recording *recording, const struct recording_query *query,
                   uint64_t step_ns, recording_visit *visit, void *context)
{
    struct summation summation = summation_start(recording, query, query->mode);
    int64_t stride_ns = step_ns ? (int64_t)min_u64(step_ns, LAST_TIME_NS) : MINUTE_NS;
    int64_t from_ns, to_ns;
    int result = 0;

    query_range(recording, query, query->mode, &from_ns, &to_ns);
    while (!result && (from_ns = next_data_ns(recording, query->mode, from_ns)) < to_ns) {
        int64_t start_ns = round_down(from_ns, stride_ns);
        int64_t end_ns = start_ns + earlier(stride_ns, to_ns - start_ns);

        result = step_ns
                     ? summation_visit_range(&summation, from_ns, end_ns, start_ns, visit, context)
                     : visit_samples(&summation, from_ns, end_ns, visit, context);
        from_ns = end_ns;
    }
    table_free(summation.tally);
    return result ? result : database_report(recording->database, "read");
}
