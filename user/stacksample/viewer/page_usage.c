#include "stacksample/viewer/page_usage.h"

#include <errno.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/log.h"
#include "core/table.h"

#define MOST_BY_QUERY_MODE 200
#define MOST_BY_OTHER_COLUMN 50
#define MOST_USAGE_SLICES 300
#define MOST_PROCESSES_IN_SLICE 200

/* What the table can be sorted by: each mode, and then these. */
enum {
    COLUMN_READ = MODE_COUNT,
    COLUMN_WRITTEN,
    COLUMN_GROWTH,
    COLUMN_COUNT,
};

struct page_process {
    struct recording_process process;
    uint64_t sizes[COLUMN_COUNT];
    struct recording_usage_row usage;
    bool is_listed;
};

struct page_processes {
    struct table *numbers; /* by id, counted from 1 */
    struct page_process *rows;
    size_t count, capacity;
    struct profile *models[MODE_COUNT];
};

int page_write_usage_series(struct json *json, struct profile_source *source,
                            const struct recording_query *query, uint64_t step_ns, size_t count)
{
    struct recording_usage_bucket *buckets = calloc(count + 1, sizeof(*buckets));
    int error = buckets ? 0 : log_no_memory();

    if (buckets && source->recording)
        error = recording_usage_series(source->recording, query, step_ns, buckets, count);
    json_open_array(json, NULL);
    for (size_t i = 0; buckets && i < count; i++) {
        json_open(json, NULL);
        json_u64(json, "read", buckets[i].counts.of[USAGE_READ_BYTES]);
        json_u64(json, "written", buckets[i].counts.of[USAGE_WRITE_BYTES]);
        if (buckets[i].has_resident)
            json_u64(json, "resident", buckets[i].resident_bytes);
        else
            json_null(json, "resident");
        json_close(json);
    }
    json_close_array(json);
    free(buckets);
    return error;
}

static uint64_t size_of_growth(const struct recording_usage_row *row)
{
    return max_u64(row->first_resident_bytes, row->last_resident_bytes) -
           min_u64(row->first_resident_bytes, row->last_resident_bytes);
}

static struct page_process *row_of(struct page_processes *table,
                                   const struct recording_process *process)
{
    size_t *number = table_insert(table->numbers, &process->id);

    if (!number || ARRAY_RESERVE(table->rows, table->capacity, table->count + 1))
        return NULL;
    if (!*number) {
        table->rows[table->count++].process = *process;
        *number = table->count;
    }
    return &table->rows[*number - 1];
}

static int add_mode(struct page_processes *table, struct profile_source *source,
                    const struct recording_query *query)
{
    struct recording_process *processes = NULL;
    size_t count = 0;
    int error = (table->models[query->mode] = source_model(source, query))
                    ? source_processes(source, query, &processes, &count)
                    : log_no_memory();

    for (size_t i = 0; !error && i < count; i++) {
        struct page_process *row = row_of(table, &processes[i]);

        if (row)
            row->sizes[query->mode] = processes[i].weight_ns;
        else
            error = log_no_memory();
    }
    free(processes);
    return error;
}

static int add_usage(struct page_processes *table, const struct recording_usage *usage)
{
    for (const struct recording_usage_row *at = usage->rows; at < usage->rows + usage->count;
         at++) {
        struct page_process *row = row_of(table, at->process);

        if (!row)
            return log_no_memory();
        row->usage = *at;
        row->sizes[COLUMN_READ] = at->counts.of[USAGE_READ_BYTES];
        row->sizes[COLUMN_WRITTEN] = at->counts.of[USAGE_WRITE_BYTES];
        row->sizes[COLUMN_GROWTH] = size_of_growth(at);
    }
    return 0;
}

static int compare_in_column(const void *left, const void *right, void *context)
{
    const struct page_process *a = left, *b = right;
    unsigned column = *(const unsigned *)context;
    int order = compare_u64(b->sizes[column], a->sizes[column]);

    if (!order)
        order = compare_u64(b->usage.last_resident_bytes, a->usage.last_resident_bytes);
    return order ? order : compare_u64(a->process.id, b->process.id);
}

/* It leaves the rows in that column's order. */
static void list_heaviest(struct page_processes *table, unsigned column, size_t most,
                          bool needs_size)
{
    if (table->count)
        qsort_r(table->rows, table->count, sizeof(*table->rows), compare_in_column, &column);
    for (size_t i = 0; i < table->count && i < most; i++)
        table->rows[i].is_listed |= !needs_size || table->rows[i].sizes[column];
}

static void write_process_row(struct json *json, const struct page_processes *table,
                              const struct page_process *row, enum sample_mode mode)
{
    json_open(json, NULL);
    page_write_process(json, &row->process);
    page_write_weight(json, "weight", table->models[mode], row->sizes[mode]);
    json_open(json, "weights");
    for (unsigned i = 0; i < MODE_COUNT; i++)
        if (table->models[i])
            page_write_weight(json, sample_mode_names[i], table->models[i], row->sizes[i]);
    json_close(json);
    json_u64(json, "read", row->sizes[COLUMN_READ]);
    json_u64(json, "written", row->sizes[COLUMN_WRITTEN]);
    json_i64(json, "growth",
             (int64_t)(row->usage.last_resident_bytes - row->usage.first_resident_bytes));
    json_u64(json, "resident", row->usage.last_resident_bytes);
    json_close(json);
}

static void write_process_rows(struct json *json, struct page_processes *table,
                               enum sample_mode mode, const struct recording_usage *usage)
{
    uint64_t total = 0;

    for (unsigned column = 0; usage && column < COLUMN_COUNT; column++)
        if (column >= MODE_COUNT || table->models[column])
            list_heaviest(table, column, MOST_BY_OTHER_COLUMN, true);
    list_heaviest(table, mode, MOST_BY_QUERY_MODE, false);
    json_open(json, NULL);
    json_open_array(json, "top");
    for (size_t i = 0; i < table->count; i++) {
        total += table->rows[i].sizes[mode];
        if (table->rows[i].is_listed)
            write_process_row(json, table, &table->rows[i], mode);
    }
    json_close_array(json);
    json_u64(json, "count", table->count);
    page_write_weight(json, "total", table->models[mode], total);
    if (usage) {
        json_open(json, "usage");
        page_write_time(json, "from", usage->from_ns);
        page_write_time(json, "to", usage->to_ns);
        json_bool(json, "hasResident", usage->has_resident);
        json_close(json);
    }
    json_close(json);
}

int page_write_processes(struct json *json, struct profile_source *source,
                         const struct recording_query *query)
{
    struct page_processes table = {.numbers = table_new(sizeof(uint64_t), sizeof(size_t))};
    bool has_usage = source->recording && recording_usage_covered_ns(source->recording, query);
    unsigned modes = 1U << query->mode | (has_usage ? source_info(source)->modes : 0);
    struct recording_query other = *query;
    struct recording_usage usage = {0};
    int error = table.numbers ? 0 : log_no_memory();

    for (other.mode = 0; !error && other.mode < MODE_COUNT; other.mode++)
        if (modes & 1U << other.mode)
            error = add_mode(&table, source, &other);
    if (!error && has_usage)
        error = recording_usage(source->recording, query, &usage);
    if (!error && usage.count)
        error = add_usage(&table, &usage);
    if (!error)
        write_process_rows(json, &table, query->mode, has_usage ? &usage : NULL);
    for (unsigned mode = 0; mode < MODE_COUNT; mode++)
        profile_free(table.models[mode]);
    table_free(table.numbers);
    free(table.rows);
    free(usage.rows);
    return error;
}

/* A process that only holds memory matters less than one that does something. */
static uint64_t interest_of(const struct recording_usage_row *row)
{
    return row->counts.of[USAGE_READ_BYTES] + row->counts.of[USAGE_WRITE_BYTES] +
           size_of_growth(row) + row->last_resident_bytes / 64;
}

static int compare_interest(const void *left, const void *right)
{
    const struct recording_usage_row *a = left, *b = right;
    int order = compare_u64(interest_of(b), interest_of(a));

    return order ? order : compare_u64(a->process->id, b->process->id);
}

static void write_slice_entry(struct json *json, int64_t process,
                              const struct recording_usage_row *row)
{
    json_i64(json, NULL, process);
    json_u64(json, NULL, row->counts.of[USAGE_READ_BYTES]);
    json_u64(json, NULL, row->counts.of[USAGE_WRITE_BYTES]);
    json_u64(json, NULL, row->first_resident_bytes / KIB);
    json_u64(json, NULL, row->last_resident_bytes / KIB);
}

/* The lightest processes are summed as number -1, so that the totals stay true. */
static int write_slice(struct json *json, struct page_processes *table,
                       struct recording_usage *usage)
{
    struct recording_usage_row rest = {0};

    if (usage->count)
        qsort(usage->rows, usage->count, sizeof(*usage->rows), compare_interest);
    json_open(json, NULL);
    json_bool(json, "hasResident", usage->has_resident);
    json_open_array(json, "entries");
    for (size_t i = 0; i < usage->count; i++) {
        const struct recording_usage_row *at = &usage->rows[i];

        if (i < MOST_PROCESSES_IN_SLICE) {
            const struct page_process *row = row_of(table, at->process);

            if (!row)
                return log_no_memory();
            write_slice_entry(json, row - table->rows, at);
            continue;
        }
        rest.counts.of[USAGE_READ_BYTES] += at->counts.of[USAGE_READ_BYTES];
        rest.counts.of[USAGE_WRITE_BYTES] += at->counts.of[USAGE_WRITE_BYTES];
        rest.first_resident_bytes += at->first_resident_bytes;
        rest.last_resident_bytes += at->last_resident_bytes;
    }
    if (usage->count > MOST_PROCESSES_IN_SLICE)
        write_slice_entry(json, -1, &rest);
    json_close_array(json);
    json_close(json);
    return 0;
}

/* Each of these divides the next, as the page's own steps do. */
static int64_t choose_usage_step_ns(int64_t length_ns, bool is_merged)
{
    static const int64_t seconds[] = {1, 2, 10, 30, 60, 120, 600, 1800, 3600, 7200, 21600, 86400};
    size_t i = 0;

    while (i + 1 < ARRAY_LEN(seconds) &&
           ((is_merged && seconds[i] < 60) ||
            length_ns / (int64_t)NS_PER_SEC > MOST_USAGE_SLICES * seconds[i]))
        i++;
    return seconds[i] * (int64_t)NS_PER_SEC *
           (1 + length_ns / (int64_t)NS_PER_SEC / (2 * seconds[i] * MOST_USAGE_SLICES));
}

int page_write_usage_slices(struct json *json, const char *key, struct profile_source *source,
                            const struct recording_query *query)
{
    const struct recording_info *info = source_info(source);
    int64_t from_ns = query->from_ns > info->from_ns ? query->from_ns : info->from_ns;
    int64_t to_ns = query->to_ns < info->to_ns ? query->to_ns : info->to_ns;
    int64_t step_ns = choose_usage_step_ns(to_ns - from_ns, from_ns < info->detail_from_ns);
    int64_t at_ns = floor_divide(from_ns, step_ns) * step_ns;
    struct page_processes table = {.numbers = table_new(sizeof(uint64_t), sizeof(size_t))};
    int error = table.numbers ? 0 : log_no_memory();

    json_open(json, key);
    page_write_time(json, "from", at_ns);
    page_write_time(json, "step", step_ns);
    json_open_array(json, "slices");
    for (; !error && info->has_usage && at_ns < to_ns; at_ns += step_ns) {
        struct recording_query slice = *query;
        struct recording_usage usage;

        slice.from_ns = at_ns > from_ns ? at_ns : from_ns;
        slice.to_ns = at_ns + step_ns < to_ns ? at_ns + step_ns : to_ns;
        error = recording_usage(source->recording, &slice, &usage);
        if (!error)
            error = write_slice(json, &table, &usage);
        free(usage.rows);
    }
    json_close_array(json);
    json_open_array(json, "processes");
    for (size_t i = 0; i < table.count; i++) {
        json_open(json, NULL);
        page_write_process(json, &table.rows[i].process);
        json_close(json);
    }
    json_close_array(json);
    json_close(json);
    table_free(table.numbers);
    free(table.rows);
    return error;
}
