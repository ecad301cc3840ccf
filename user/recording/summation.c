/* A range is read from the longest periods that fit in it, and from shorter ones at its ends. */
#include "recording/reader.h"
#include "recording/tally.h"

struct summation summation_start(struct recording *recording, const struct recording_query *query,
                                 unsigned layer)
{
    struct summation summation = {recording, query, layer, .tally = tally_new()};

    catalog_start_query(recording->catalog);
    if (!summation.tally)
        database_fail(recording->database, SQLITE_NOMEM);
    return summation;
}

uint64_t sample_weight_ns(const struct chunk_row *row, const struct chunk_entry *sample,
                          int64_t from_ns, int64_t to_ns)
{
    int64_t inside_ns =
        earlier(row_sample_end_ns(row, sample), to_ns) - later(sample->unix_ns, from_ns);

    if (inside_ns <= 0)
        return 0;
    return layer_has_instants(row->mode) ? sample->weight * row->unit_ns : (uint64_t)inside_ns;
}

void summation_add_weight(struct summation *summation, const struct chunk_entry *entry,
                          uint64_t weight)
{
    if (summation->counters) {
        if (entry->stack < USAGE_KEY_LIMIT)
            summation->counters[entry->stack] += weight;
    } else if (!tally_add(summation->tally, entry->thread,
                          summation->ignores_stacks ? 0 : entry->stack, weight)) {
        database_fail(summation->recording->database, SQLITE_NOMEM);
    }
}

void summation_add_row(struct summation *summation, const struct chunk_row *row, int64_t from_ns,
                       int64_t to_ns)
{
    struct database *database = summation->recording->database;
    bool is_cut = row->level <= LEVEL_SAMPLES && (row->from_ns < from_ns || row->to_ns > to_ns);
    bool needs_body = is_cut || !summation->ignores_stacks;
    bool has_filter = query_has_filter(summation->query);
    struct chunk_cursor cursor = needs_body ? row_open_body(database, row) : row_open_totals(row);
    const struct chunk_entry *entry = &cursor.entry;

    while (needs_body ? chunk_next(&cursor) : chunk_next_thread(&cursor)) {
        uint64_t weight_ns =
            is_cut ? sample_weight_ns(row, entry, from_ns, to_ns) : entry->weight * row->unit_ns;

        if (has_filter &&
            !catalog_matches(summation->recording->catalog, summation->query, entry->thread))
            chunk_skip_thread(&cursor);
        else if (weight_ns)
            summation_add_weight(summation, entry, weight_ns);
    }
    row_close(database, &cursor);
}

static void add_rows(struct summation *summation, const char *sql, int level, int64_t from_ns,
                     int64_t to_ns)
{
    struct database *database = summation->recording->database;
    sqlite3_stmt *rows = DATABASE_QUERY(database, sql, level, round_down(from_ns, MINUTE_NS), to_ns,
                                        summation->layer);

    for (struct chunk_row row; row_next(database, rows, &row);) {
        /* A merged minute belongs to the range in which it starts. */
        if (row.from_ns >= to_ns ||
            (level == LEVEL_SAMPLES ? row.to_ns <= from_ns : row.from_ns < from_ns))
            continue;
        summation->chunk_count++;
        summation->last_chunk = row;
        if (summation->tally || summation->counters)
            summation_add_row(summation, &row, from_ns, to_ns);
    }
}

static void add_whole_periods(struct summation *summation, int level, int64_t from_ns,
                              int64_t to_ns)
{
    add_rows(summation, SELECT_CHUNKS CHUNKS_IN_RANGE, level, from_ns, to_ns);
    while (level-- > LEVEL_SAMPLES)
        add_rows(summation, SELECT_CHUNKS CHUNKS_IN_RANGE " AND state != 1", level, from_ns, to_ns);
}

/* From one end of a range towards its middle, up to the next multiple of each longer period. */
void summation_add_range(struct summation *summation, int64_t from_ns, int64_t to_ns)
{
    int64_t inner_from_ns = earlier(round_up(from_ns, MINUTE_NS), to_ns);
    int64_t inner_to_ns = later(round_down(to_ns, MINUTE_NS), inner_from_ns);
    int64_t ends_ns[2][2] = {{from_ns, inner_from_ns}, {inner_to_ns, to_ns}};

    for (int i = 0; i < 2; i++) {
        if (ends_ns[i][0] >= ends_ns[i][1])
            continue;
        add_rows(summation, SELECT_CHUNKS CHUNKS_IN_RANGE, LEVEL_SAMPLES, ends_ns[i][0],
                 ends_ns[i][1]);
        add_rows(summation, SELECT_CHUNKS CHUNKS_IN_RANGE " AND NOT has_samples", LEVEL_MINUTE,
                 ends_ns[i][0], ends_ns[i][1]);
    }
    for (int level = LEVEL_MINUTE; inner_from_ns < inner_to_ns; level++) {
        from_ns = inner_from_ns;
        to_ns = inner_to_ns;
        inner_from_ns = level == LEVEL_TOP
                            ? to_ns
                            : earlier(round_up(from_ns, level_period_ns(level + 1)), to_ns);
        inner_to_ns = level == LEVEL_TOP
                          ? to_ns
                          : later(round_down(to_ns, level_period_ns(level + 1)), inner_from_ns);
        if (from_ns < inner_from_ns)
            add_whole_periods(summation, level, from_ns, inner_from_ns);
        if (inner_to_ns < to_ns)
            add_whole_periods(summation, level, inner_to_ns, to_ns);
    }
}

struct visitor {
    struct recording *recording;
    recording_visit *visit;
    void *context;
    struct recording_row row;
    uint64_t thread; /* whose process and name the row has */
};

static int visit_sum(struct visitor *visitor, uint64_t thread, uint64_t stack, uint64_t weight_ns)
{
    struct recording_catalog *catalog = visitor->recording->catalog;

    if (!visitor->row.process || thread != visitor->thread) {
        visitor->thread = thread;
        visitor->row.process = catalog_process(catalog, thread);
        visitor->row.thread_name = catalog_thread_name(catalog, thread);
    }
    visitor->row.stack = stack ? catalog_stack(catalog, stack) : 0;
    visitor->row.weight_ns = weight_ns;
    return visitor->recording->database->error ? 0
                                               : visitor->visit(visitor->context, &visitor->row);
}

int summation_visit(struct summation *summation, int64_t unix_ns, recording_visit *visit,
                    void *context)
{
    struct visitor visitor = {summation->recording, visit, context, .row.unix_ns = unix_ns};
    int result = 0;

    for (struct table_cursor at = {0}; !result && table_next(summation->tally, &at);) {
        const struct tally_key *key = at.key;

        result = visit_sum(&visitor, key->thread, key->stack, *(uint64_t *)at.value);
    }
    table_clear(summation->tally);
    return result;
}

static int visit_chunk(struct visitor *visitor, const struct recording_query *query, int64_t id)
{
    struct database *database = visitor->recording->database;
    struct chunk_row row;
    int result = 0;

    if (!row_next(database, DATABASE_QUERY(database, SELECT_CHUNKS "WHERE id = ?", id), &row))
        return 0;

    struct chunk_cursor cursor = row_open_body(database, &row);
    const struct chunk_entry *sum = &cursor.entry;
    while (!result && chunk_next(&cursor)) {
        if (catalog_matches(visitor->recording->catalog, query, sum->thread))
            result = visit_sum(visitor, sum->thread, sum->stack, sum->weight * row.unit_ns);
        else
            chunk_skip_thread(&cursor);
    }
    row_close(database, &cursor);
    return result;
}

int summation_visit_range(struct summation *summation, int64_t from_ns, int64_t to_ns,
                          int64_t unix_ns, recording_visit *visit, void *context)
{
    struct summation survey = {summation->recording, summation->query, summation->layer,
                               .tally = NULL};
    struct visitor visitor = {summation->recording, visit, context, .row.unix_ns = unix_ns};

    /* A step is often one chunk of sums, which leaves nothing to add up. */
    if (to_ns - from_ns >= MINUTE_NS)
        summation_add_range(&survey, from_ns, to_ns);
    if (survey.chunk_count == 1 && survey.last_chunk.level >= LEVEL_MINUTE)
        return visit_chunk(&visitor, summation->query, survey.last_chunk.id);
    summation_add_range(summation, from_ns, to_ns);
    return summation_visit(summation, unix_ns, visit, context);
}
