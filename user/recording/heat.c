#include "recording/reader.h"

struct heat {
    struct recording *recording;
    const struct recording_query *query;
    struct recording_bucket *buckets;
    int64_t origin_ns, step_ns;
    int64_t from_ns, to_ns; /* the part of the buckets that lies in the recording */
};

static struct recording_bucket *bucket_at(const struct heat *heat, int64_t unix_ns)
{
    return &heat->buckets[(unix_ns - heat->origin_ns) / heat->step_ns];
}

static int64_t bucket_end_ns(const struct heat *heat, int64_t unix_ns)
{
    return unix_ns - (unix_ns - heat->origin_ns) % heat->step_ns + heat->step_ns;
}

static bool fits_one_bucket(const struct heat *heat, int64_t from_ns, int64_t to_ns)
{
    return from_ns >= heat->from_ns && to_ns <= heat->to_ns &&
           to_ns <= bucket_end_ns(heat, from_ns);
}

/* Shares a weight among the buckets that its time touches. */
static void spread(struct heat *heat, uint64_t weight_ns, int64_t from_ns, int64_t to_ns)
{
    int64_t end_ns = earlier(to_ns, heat->to_ns);

    for (int64_t at_ns = later(from_ns, heat->from_ns), next_ns; at_ns < end_ns; at_ns = next_ns) {
        next_ns = earlier(bucket_end_ns(heat, at_ns), end_ns);
        if (next_ns - at_ns == to_ns - from_ns) {
            bucket_at(heat, at_ns)->weight_ns += weight_ns;
            break;
        }

        __uint128_t before = (__uint128_t)weight_ns * (uint64_t)(at_ns - from_ns);
        __uint128_t after = (__uint128_t)weight_ns * (uint64_t)(next_ns - from_ns);
        uint64_t length_ns = (uint64_t)(to_ns - from_ns);
        bucket_at(heat, at_ns)->weight_ns += (uint64_t)(after / length_ns - before / length_ns);
    }
}

static uint64_t matching_weight_ns(struct heat *heat, const struct chunk_row *row)
{
    if (!query_has_filter(heat->query))
        return row->weight * row->unit_ns;

    struct chunk_cursor cursor = row_open_totals(row);
    uint64_t weight = 0;
    while (chunk_next_thread(&cursor))
        if (catalog_matches(heat->recording->catalog, heat->query, cursor.entry.thread))
            weight += cursor.entry.weight;
    row_close(heat->recording->database, &cursor);
    return weight * row->unit_ns;
}

/* Its weight goes to the part of the minute that was being recorded. */
static void add_merged_minute(struct heat *heat, const struct chunk_row *row)
{
    const struct recording_info *info = &heat->recording->info;
    uint64_t weight_ns = matching_weight_ns(heat, row);
    struct recording_query minute = {row->from_ns, row->to_ns, .mode = row->mode};
    uint64_t left_ns = recording_covered_ns(heat->recording, &minute);

    for (size_t i = 0; i < info->span_count && left_ns; i++) {
        int64_t from_ns = later(info->spans[i].from_ns, minute.from_ns);
        int64_t to_ns = earlier(info->spans[i].to_ns, minute.to_ns);

        if (from_ns >= to_ns || !(info->spans[i].modes & 1U << row->mode))
            continue;

        uint64_t part_ns =
            (uint64_t)((__uint128_t)weight_ns * (uint64_t)(to_ns - from_ns) / left_ns);
        spread(heat, part_ns, from_ns, to_ns);
        weight_ns -= part_ns;
        left_ns -= (uint64_t)(to_ns - from_ns);
        minute.from_ns = to_ns;
    }
}

static void add_samples(struct heat *heat, const struct chunk_row *row)
{
    if (fits_one_bucket(heat, row->from_ns, row->to_ns)) {
        bucket_at(heat, row->from_ns)->weight_ns += matching_weight_ns(heat, row);
        return;
    }
    if (row->to_ns <= heat->from_ns || row->from_ns >= heat->to_ns)
        return;

    struct chunk_cursor cursor = row_open_body(heat->recording->database, row);
    const struct chunk_entry *sample = &cursor.entry;
    while (chunk_next(&cursor))
        if (catalog_matches(heat->recording->catalog, heat->query, sample->thread))
            spread(heat, sample->weight * row->unit_ns, sample->unix_ns,
                   row_sample_end_ns(row, sample));
    row_close(heat->recording->database, &cursor);
}

static void add_weights(struct heat *heat)
{
    struct database *database = heat->recording->database;
    int64_t first_ns = round_down(heat->from_ns, MINUTE_NS), previous_ns = -1;
    enum sample_mode mode = heat->query->mode;
    struct chunk_row row, samples;
    sqlite3_stmt *rows =
        DATABASE_QUERY(database, SELECT_CHUNKS CHUNKS_IN_RANGE " ORDER BY start_ns", LEVEL_MINUTE,
                       first_ns, heat->to_ns, mode);

    while (row_next(database, rows, &row)) {
        if (fits_one_bucket(heat, row.from_ns, row.to_ns)) {
            bucket_at(heat, row.from_ns)->weight_ns += matching_weight_ns(heat, &row);
        } else if (!row.has_samples) {
            add_merged_minute(heat, &row);
        } else if (row.start_ns != previous_ns) {
            sqlite3_stmt *parts =
                DATABASE_QUERY(database, SELECT_CHUNKS CHUNKS_IN_RANGE " AND state = 1",
                               LEVEL_SAMPLES, row.from_ns, row.to_ns, mode);

            while (row_next(database, parts, &samples))
                add_samples(heat, &samples);
            previous_ns = row.start_ns;
        }
    }
    rows = DATABASE_QUERY(database, SELECT_CHUNKS CHUNKS_IN_RANGE " AND state != 1", LEVEL_SAMPLES,
                          first_ns, heat->to_ns, mode);
    while (row_next(database, rows, &samples))
        add_samples(heat, &samples);
}

static void add_coverage(struct heat *heat)
{
    const struct recording_info *info = &heat->recording->info;
    int64_t at_ns = heat->from_ns;

    for (size_t i = 0; i < info->span_count; i++) {
        int64_t end_ns = earlier(info->spans[i].to_ns, heat->to_ns);

        if (!(info->spans[i].modes & 1U << heat->query->mode))
            continue;
        for (at_ns = later(at_ns, info->spans[i].from_ns); at_ns < end_ns;) {
            int64_t next_ns = earlier(bucket_end_ns(heat, at_ns), end_ns);

            bucket_at(heat, at_ns)->covered_ns += (uint64_t)(next_ns - at_ns);
            at_ns = next_ns;
        }
    }
}

int recording_heat(struct recording *recording, const struct recording_query *query,
                   uint64_t step_ns, struct recording_bucket *buckets, size_t count)
{
    /* Far enough from the ends of 64 bits that no sum below can overflow. */
    const int64_t longest_ns = (INT64_MAX - LAST_TIME_NS) / 2;
    struct heat heat = {recording, query, buckets, .origin_ns = query->from_ns,
                        .step_ns = (int64_t)min_u64(step_ns, (uint64_t)longest_ns)};

    if (heat.origin_ns == INT64_MIN)
        heat.origin_ns = recording->info.from_ns;
    if (count)
        memset(buckets, 0, count * sizeof(*buckets));
    if (!step_ns || heat.origin_ns < -longest_ns)
        return 0;

    __int128_t end_ns = heat.origin_ns + (__int128_t)heat.step_ns * count;
    heat.from_ns = later(heat.origin_ns, recording->info.from_ns);
    heat.to_ns = end_ns < recording->info.to_ns ? (int64_t)end_ns : recording->info.to_ns;
    if (heat.from_ns >= heat.to_ns)
        return 0;
    catalog_start_query(recording->catalog);
    add_coverage(&heat);
    add_weights(&heat);
    return database_report(recording->database, "read");
}
