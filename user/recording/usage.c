/*
 * Resident memory is kept as its changes, which add up like any other counter. Now and then the
 * recorder lists every process's size, so a size is the last list's plus the changes since.
 */
#include "recording/usage.h"

#include <stdlib.h>

#include "core/array.h"
#include "recording/reader.h"
#include "recording/tally.h"

#define FIRST_LIST_WITHIN_NS (5 * (int64_t)NS_PER_SEC)

uint64_t recording_usage_covered_ns(const struct recording *recording,
                                    const struct recording_query *query)
{
    return layer_covered_ns(recording, LAYER_USAGE, query->from_ns, query->to_ns);
}

/* Narrows a range to its first and last recorded moments. False if there are none. */
static bool trim(const struct recording_info *info, int64_t *from_ns, int64_t *to_ns)
{
    int64_t first_ns = INT64_MAX, last_ns = INT64_MIN;

    for (size_t i = 0; i < info->span_count; i++) {
        const struct recording_span *span = &info->spans[i];

        if (span->has_usage && span->from_ns < *to_ns && span->to_ns > *from_ns) {
            first_ns = earlier(first_ns, span->from_ns);
            last_ns = later(last_ns, span->to_ns);
        }
    }
    *from_ns = later(*from_ns, first_ns);
    *to_ns = earlier(*to_ns, last_ns);
    return *from_ns < *to_ns;
}

/*
 * The time of the list that sizes at `at_ns` start from, or -1. Changes in a break are unknown, so
 * the list is of the same span. A span's first list may come a moment after its start.
 */
static int64_t find_list_ns(struct recording *recording, int64_t at_ns, bool is_start)
{
    for (size_t i = recording->info.span_count; i--;) {
        const struct recording_span *span = &recording->info.spans[i];

        if (!span->has_usage || at_ns < span->from_ns + !is_start || at_ns > span->to_ns - is_start)
            continue;

        int64_t list_ns =
            DATABASE_VALUE(recording->database, -1,
                           "SELECT max(unix_ns) FROM residents WHERE unix_ns >= ? AND unix_ns <= ?",
                           span->from_ns, at_ns);
        return list_ns >= 0
                   ? list_ns
                   : DATABASE_VALUE(
                         recording->database, -1,
                         "SELECT min(unix_ns) FROM residents WHERE unix_ns > ? AND unix_ns < ?",
                         at_ns, earlier(span->to_ns, at_ns + FIRST_LIST_WITHIN_NS));
    }
    return -1;
}

/* Adds a list to the summation, as if each process had just grown to its size. */
static void add_list(struct summation *summation, int64_t list_ns)
{
    struct database *database = summation->recording->database;
    sqlite3_stmt *row =
        DATABASE_QUERY(database, "SELECT body FROM residents WHERE unix_ns = ?", list_ns);
    struct chunk_entry entry = {.stack = RESIDENT_GROWN_KIB};

    if (!database_next(database, row))
        return;

    struct stored_bytes body = bytes_of_column(row, 0);
    while (body.at != body.end && !database->error) {
        entry.thread += take_varint(&body);

        uint64_t size_kib = take_varint(&body);
        if (catalog_matches(summation->recording->catalog, summation->query, entry.thread))
            summation_add_weight(summation, &entry, size_kib);
    }
    if (body.is_damaged)
        database_fail(database, SQLITE_CORRUPT);
}

/* In a merged minute, a part gets its share of the time that was recorded. */
static void add_part_of_minute(struct summation *summation, int64_t from_ns, int64_t to_ns)
{
    struct recording *recording = summation->recording;
    int64_t minute_ns = round_down(from_ns, MINUTE_NS);
    uint64_t whole[USAGE_KEY_LIMIT] = {0};
    struct summation minute = {recording, summation->query, LAYER_USAGE, .counters = whole};

    if (from_ns >= to_ns)
        return;
    if (from_ns >= recording->info.detail_from_ns ||
        !minute_is_merged(recording, LAYER_USAGE, from_ns)) {
        summation_add_range(summation, from_ns, to_ns);
        return;
    }
    summation_add_range(&minute, minute_ns, minute_ns + MINUTE_NS);

    uint64_t before_ns = layer_covered_ns(recording, LAYER_USAGE, minute_ns, from_ns);
    uint64_t through_ns = layer_covered_ns(recording, LAYER_USAGE, minute_ns, to_ns);
    uint64_t all_ns = layer_covered_ns(recording, LAYER_USAGE, minute_ns, minute_ns + MINUTE_NS);
    for (size_t i = 0; all_ns && i < USAGE_KEY_LIMIT; i++)
        summation->counters[i] += (uint64_t)((__uint128_t)whole[i] * through_ns / all_ns -
                                             (__uint128_t)whole[i] * before_ns / all_ns);
}

static void add_spread_range(struct summation *summation, int64_t from_ns, int64_t to_ns)
{
    int64_t inner_from_ns = earlier(round_up(from_ns, MINUTE_NS), to_ns);
    int64_t inner_to_ns = later(round_down(to_ns, MINUTE_NS), inner_from_ns);

    add_part_of_minute(summation, from_ns, inner_from_ns);
    summation_add_range(summation, inner_from_ns, inner_to_ns);
    add_part_of_minute(summation, inner_to_ns, to_ns);
}

static int64_t change_kib(const uint64_t *counters)
{
    return (int64_t)(counters[RESIDENT_GROWN_KIB] - counters[RESIDENT_SHRUNK_KIB]);
}

static uint64_t size_bytes_of(int64_t size_kib)
{
    return size_kib > 0 ? (uint64_t)size_kib * KIB : 0;
}

/* The total size at `to_ns`, as it follows from the list at `list_ns`. */
struct running_size {
    int64_t list_ns, to_ns, size_kib;
};

static void fill_bucket(struct recording *recording, const struct recording_query *range,
                        struct running_size *running, struct recording_usage_bucket *bucket)
{
    uint64_t counters[USAGE_KEY_LIMIT] = {0};
    struct summation summation = {recording, range, LAYER_USAGE, .counters = counters};
    int64_t list_ns = find_list_ns(recording, range->to_ns, false);

    add_spread_range(&summation, range->from_ns, range->to_ns);
    memcpy(bucket->counts.of, counters, sizeof(bucket->counts.of));
    bucket->covered_ns = recording_usage_covered_ns(recording, range);
    if (list_ns < 0)
        return;
    if (list_ns != running->list_ns || range->from_ns != running->to_ns) {
        memset(counters, 0, sizeof(counters));
        add_list(&summation, list_ns);
        add_spread_range(&summation, earlier(list_ns, range->to_ns), range->to_ns);
        running->size_kib = 0;
    }
    *running =
        (struct running_size){list_ns, range->to_ns, running->size_kib + change_kib(counters)};
    bucket->has_resident = true;
    bucket->resident_bytes = size_bytes_of(running->size_kib);
}

int recording_usage_series(struct recording *recording, const struct recording_query *query,
                           uint64_t step_ns, struct recording_usage_bucket *buckets, size_t count)
{
    __int128_t at_ns = query->from_ns == INT64_MIN ? recording->info.from_ns : query->from_ns;
    struct running_size running = {.list_ns = -1};

    catalog_start_query(recording->catalog);
    for (size_t i = 0; i < count; i++, at_ns += step_ns) {
        struct recording_query range = *query;

        buckets[i] = (struct recording_usage_bucket){0};
        range.from_ns = at_ns < LAST_TIME_NS ? (int64_t)at_ns : LAST_TIME_NS;
        range.to_ns = at_ns + step_ns < LAST_TIME_NS ? (int64_t)(at_ns + step_ns) : LAST_TIME_NS;
        if (trim(&recording->info, &range.from_ns, &range.to_ns))
            fill_bucket(recording, &range, &running, &buckets[i]);
    }
    return database_report(recording->database, "read");
}

enum sum_purpose {
    FOR_COUNTS,
    FOR_FIRST_SIZE,
    FOR_LAST_SIZE,
};

/* Moves the tally into the rows, which are by process. Sizes are in KiB, and may wrap meanwhile. */
static void move_to_rows(struct summation *summation, enum sum_purpose purpose, struct table *rows)
{
    struct database *database = summation->recording->database;

    for (struct table_cursor at = {0}; !database->error && table_next(summation->tally, &at);) {
        const struct tally_key *key = at.key;
        uint64_t value = *(uint64_t *)at.value;
        bool is_size = key->stack == RESIDENT_GROWN_KIB || key->stack == RESIDENT_SHRUNK_KIB;

        if (!is_size && (purpose != FOR_COUNTS || key->stack >= USAGE_COUNTER_COUNT))
            continue;

        const struct recording_process *process =
            catalog_process(summation->recording->catalog, key->thread);
        struct recording_usage_row *row = table_insert(rows, &process->id);
        if (!row) {
            database_fail(database, SQLITE_NOMEM);
            break;
        }
        row->process = process;
        if (!is_size)
            row->counts.of[key->stack] += value;
        else if (purpose != FOR_COUNTS)
            *(purpose == FOR_FIRST_SIZE ? &row->first_resident_bytes : &row->last_resident_bytes) +=
                key->stack == RESIDENT_GROWN_KIB ? value : -value;
    }
    table_clear(summation->tally);
}

static bool add_sizes(struct summation *summation, int64_t at_ns, enum sum_purpose purpose,
                      struct table *rows)
{
    int64_t list_ns = find_list_ns(summation->recording, at_ns, purpose == FOR_FIRST_SIZE);

    if (list_ns < 0)
        return false;
    add_list(summation, list_ns);
    summation_add_range(summation, earlier(list_ns, at_ns), at_ns);
    move_to_rows(summation, purpose, rows);
    return true;
}

static void list_rows(struct recording *recording, const struct table *rows,
                      struct recording_usage *usage)
{
    static const struct usage_counts nothing;

    usage->rows = calloc(table_count(rows) + 1, sizeof(*usage->rows));
    if (!usage->rows)
        database_fail(recording->database, SQLITE_NOMEM);
    for (struct table_cursor at = {0}; usage->rows && table_next(rows, &at);) {
        struct recording_usage_row row = *(struct recording_usage_row *)at.value;

        row.first_resident_bytes =
            usage->has_resident ? size_bytes_of((int64_t)row.first_resident_bytes) : 0;
        row.last_resident_bytes =
            usage->has_resident ? size_bytes_of((int64_t)row.last_resident_bytes) : 0;
        if (row.first_resident_bytes || row.last_resident_bytes ||
            memcmp(&row.counts, &nothing, sizeof(nothing)) != 0)
            usage->rows[usage->count++] = row;
    }
}

/* The oldest data may have outlived its list. Sizes then start from the next. */
static int64_t first_sized_ns(struct recording *recording, int64_t from_ns, int64_t to_ns)
{
    if (find_list_ns(recording, from_ns, true) >= 0)
        return from_ns;
    return DATABASE_VALUE(recording->database, from_ns,
                          "SELECT min(unix_ns) FROM residents WHERE unix_ns > ? AND unix_ns < ?",
                          from_ns, to_ns);
}

int recording_usage(struct recording *recording, const struct recording_query *query,
                    struct recording_usage *usage)
{
    struct summation summation = summation_start(recording, query, LAYER_USAGE);
    struct table *rows = table_new(sizeof(uint64_t), sizeof(*usage->rows));

    *usage = (struct recording_usage){0};
    query_range(recording, query, LAYER_USAGE, &usage->from_ns, &usage->to_ns);

    int64_t from_ns = usage->from_ns, to_ns = usage->to_ns;
    if (!rows) {
        database_fail(recording->database, SQLITE_NOMEM);
    } else if (summation.tally && trim(&recording->info, &from_ns, &to_ns)) {
        summation_add_range(&summation, usage->from_ns, usage->to_ns);
        move_to_rows(&summation, FOR_COUNTS, rows);
        usage->has_resident = add_sizes(&summation, first_sized_ns(recording, from_ns, to_ns),
                                        FOR_FIRST_SIZE, rows) &&
                              add_sizes(&summation, to_ns, FOR_LAST_SIZE, rows);
        list_rows(recording, rows, usage);
    }
    table_free(rows);
    table_free(summation.tally);

    int error = database_report(recording->database, "read");
    if (error) {
        free(usage->rows);
        *usage = (struct recording_usage){0};
    }
    return error;
}

static struct device *device_called(struct devices *devices, struct catalog_name name)
{
    for (size_t i = 0; i < devices->count; i++)
        if (!strncmp(devices->list[i].name, name.text, sizeof(devices->list[i].name) - 1))
            return &devices->list[i];
    if (ARRAY_RESERVE(devices->list, devices->capacity, devices->count + 1))
        return NULL;

    struct device *device = &devices->list[devices->count++];
    *device = (struct device){.is_virtual = name.kind == NAME_VIRTUAL_DEVICE};
    memcpy(device->name, name.text, strnlen(name.text, sizeof(device->name) - 1));
    return device;
}

int recording_devices(struct recording *recording, const struct recording_query *query,
                      struct devices *devices)
{
    struct recording_query range = {0};
    struct summation summation = summation_start(recording, &range, LAYER_DEVICES);
    struct database *database = recording->database;

    for (size_t i = 0; i < devices->count; i++)
        devices->list[i].interval = (struct device_counts){0};
    query_range(recording, query, LAYER_DEVICES, &range.from_ns, &range.to_ns);
    summation_add_range(&summation, range.from_ns, range.to_ns);
    for (struct table_cursor at = {0}; !database->error && table_next(summation.tally, &at);) {
        const struct tally_key *key = at.key;
        struct device *device =
            device_called(devices, catalog_name(recording->catalog, key->thread));

        if (!device) {
            database_fail(database, SQLITE_NOMEM);
        } else if (key->stack < DEVICE_COUNTER_COUNT) {
            device->interval.of[key->stack] += *(uint64_t *)at.value;
            device->total.of[key->stack] += *(uint64_t *)at.value;
        }
    }
    table_free(summation.tally);
    return database_report(database, "read");
}
