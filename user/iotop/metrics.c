#include "iotop/metrics.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/escape.h"
#include "core/intern.h"

#define OTHER_LABEL "\"(other)\""
#define OTHER_ID 1

struct series {
    struct io_counts counts;
    uint64_t latency_ns, timed_requests;
};

struct metrics {
    enum view_kind kind;
    size_t max_names;
    struct intern *labels; /* quoted values, so that names which look alike share their series */
    struct series *series; /* by a label's number */
    size_t capacity;
    struct out text, label;
};

struct metrics *metrics_new(enum view_kind kind, size_t max_names)
{
    struct metrics *metrics = malloc(sizeof(*metrics));

    if (!metrics)
        return NULL;
    *metrics = (struct metrics){.kind = kind,
                                .max_names = max_names,
                                .labels = intern_new(),
                                .text = OUT_MEMORY,
                                .label = OUT_MEMORY};
    if (!metrics->labels || !intern_string(metrics->labels, OTHER_LABEL) ||
        ARRAY_RESERVE(metrics->series, metrics->capacity, OTHER_ID + 1)) {
        metrics_free(metrics);
        return NULL;
    }
    return metrics;
}

void metrics_free(struct metrics *metrics)
{
    if (!metrics)
        return;
    intern_free(metrics->labels);
    free(metrics->series);
    out_free(&metrics->text);
    out_free(&metrics->label);
    free(metrics);
}

/* The format has no escape for a control or a stray byte, so they are spelt out as text first. */
static const char *label_of(struct metrics *metrics, const char *name)
{
    metrics->text.size_bytes = metrics->label.size_bytes = 0;
    escape_text(&metrics->text, name, strlen(name));
    escape_quoted(&metrics->label, metrics->text.data, metrics->text.size_bytes);
    return out_string(&metrics->label);
}

static struct series *series_of(struct metrics *metrics, const struct io_row *row)
{
    /* To Prometheus, an empty label is no label. */
    const char *label = row->name && *row->name ? label_of(metrics, row->name) : OTHER_LABEL;
    uint32_t id = intern_find(metrics->labels, label, strlen(label));

    if (!id && intern_count(metrics->labels) > metrics->max_names)
        id = OTHER_ID;
    if (!id &&
        !ARRAY_RESERVE(metrics->series, metrics->capacity, intern_count(metrics->labels) + 2))
        id = intern_string(metrics->labels, label);
    return id && !metrics->label.error ? &metrics->series[id] : NULL;
}

static int add_row(struct metrics *metrics, const struct io_row *row)
{
    const struct tally *tally = row_tally(row, false);

    if (!tally_is_active(tally))
        return 0;

    struct series *series = series_of(metrics, row);
    if (!series)
        return -ENOMEM;
    for (int i = 0; i < COUNTER_COUNT; i++)
        series->counts.of[i] += tally->counts.of[i];
    series->latency_ns += tally->latency.sum;
    series->timed_requests += tally->latency.count;
    return 0;
}

static int compare_weights(const void *a, const void *b)
{
    return compare_u64(tally_weight(row_tally(*(struct io_row *const *)b, false)),
                       tally_weight(row_tally(*(struct io_row *const *)a, false)));
}

int metrics_add_interval(struct metrics *metrics, const struct accounts *accounts)
{
    const struct view *view = ledger_view(accounts->ledger, metrics->kind);
    const struct io_row **rows = calloc(table_count(view->rows) + 1, sizeof(struct io_row *));
    size_t count = 0;
    int error = 0;

    if (!rows)
        return -ENOMEM;
    rows[count++] = &view->other;
    for (struct table_cursor at = {0}; table_next(view->rows, &at);)
        rows[count++] = *(struct io_row **)at.value;
    /* The last free names go to the busiest. */
    qsort(rows, count, sizeof(struct io_row *), compare_weights);
    for (size_t i = 0; !error && i < count; i++)
        error = add_row(metrics, rows[i]);
    free(rows);
    return error;
}

static void write_head(struct out *out, const char *name, const char *type, const char *help)
{
    out_printf(out, "# HELP iotop_%s %s\n# TYPE iotop_%s %s\n", name, help, name, type);
}

static void write_value(struct out *out, uint64_t value, bool is_time)
{
    if (is_time)
        out_printf(out, " %" PRIu64 ".%09" PRIu64 "\n", value / NS_PER_SEC, value % NS_PER_SEC);
    else
        out_printf(out, " %" PRIu64 "\n", value);
}

static void write_name(const struct metrics *metrics, struct out *out, const char *name,
                       uint32_t id)
{
    out_printf(out, "iotop_%s{%s=%s", name, view_names[metrics->kind],
               (const char *)intern_get(metrics->labels, id, NULL));
}

/* `offset` is that of a counter among those of one type. */
static void write_typed(const struct metrics *metrics, struct out *out, const char *name,
                        const char *help, int offset)
{
    write_head(out, name, "counter", help);
    for (uint32_t id = 1; id <= intern_count(metrics->labels); id++) {
        for (int type = 0; type < (metrics->kind == BY_DEVICE ? 1 : IO_TYPE_COUNT); type++) {
            write_name(metrics, out, name, id);
            out_printf(out, ",type=\"%s\"}", io_type_names[type]);
            write_value(out, metrics->series[id].counts.of[COUNT_BYTES(type, offset)], false);
        }
    }
}

static void write_plain(const struct metrics *metrics, struct out *out)
{
    static const struct {
        enum column_id column;
        enum io_counter counter;
        const char *name, *help;
    } families[] = {
        {COLUMN_DISK_READ_BYTES, COUNT_DISK_READ_BYTES, "disk_read_bytes_total",
         "Bytes fetched from block devices."},
        {COLUMN_DISK_WRITE_BYTES, COUNT_DISK_WRITE_BYTES, "disk_write_bytes_total",
         "Bytes dirtied in the page cache or written directly."},
        {COLUMN_CANCELLED, COUNT_CANCELLED_BYTES, "cancelled_write_bytes_total",
         "Dirty bytes that were dropped before writeback."},
        {COLUMN_DISK_READS, COUNT_DISK_READS, "disk_reads_total", "Block requests to read."},
        {COLUMN_DISK_WRITES, COUNT_DISK_WRITES, "disk_writes_total", "Block requests to write."},
        {COLUMN_FAULTS, COUNT_MAJOR_FAULTS, "major_faults_total", "Page faults that needed I/O."},
        {COLUMN_SYNCS, COUNT_SYNCS, "syncs_total", "Calls of fsync and its family."},
        {COLUMN_WAIT, COUNT_IO_WAIT_NS, "io_wait_seconds_total", "Time asleep waiting for I/O."},
    };

    for (size_t i = 0; i < ARRAY_LEN(families); i++) {
        if (!column_applies(families[i].column, metrics->kind, false))
            continue;
        write_head(out, families[i].name, "counter", families[i].help);
        for (uint32_t id = 1; id <= intern_count(metrics->labels); id++) {
            write_name(metrics, out, families[i].name, id);
            out_char(out, '}');
            write_value(out, metrics->series[id].counts.of[families[i].counter],
                        families[i].counter == COUNT_IO_WAIT_NS);
        }
    }
}

static void write_sample(const struct metrics *metrics, struct out *out, const char *name,
                         uint32_t id, uint64_t value)
{
    write_name(metrics, out, name, id);
    out_char(out, '}');
    write_value(out, value, strstr(name, "_sum"));
}

static void write_latencies(const struct metrics *metrics, struct out *out)
{
    const struct series *series = metrics->series;
    uint32_t count = intern_count(metrics->labels);

    write_head(out, "disk_latency_seconds", "summary", "Block requests, from issue to completion.");
    for (uint32_t id = 1; id <= count; id++) {
        write_sample(metrics, out, "disk_latency_seconds_sum", id, series[id].latency_ns);
        write_sample(metrics, out, "disk_latency_seconds_count", id, series[id].timed_requests);
    }
    write_head(out, "sync_latency_seconds", "summary", "Calls of fsync and its family.");
    for (uint32_t id = 1; id <= count; id++) {
        const __u64 *counts = series[id].counts.of;

        write_sample(metrics, out, "sync_latency_seconds_sum", id, counts[COUNT_SYNC_NS]);
        write_sample(metrics, out, "sync_latency_seconds_count", id, counts[COUNT_TIMED_SYNCS]);
    }
}

static void write_own(const struct metrics *metrics, const struct accounts *accounts,
                      struct out *out)
{
    const uint64_t *losses = accounts->total.losses.of;

    write_head(out, "lost_total", "counter", "What was not counted, or not given to its owner.");
    for (int i = 0; i < LOSS_COUNT; i++)
        out_printf(out, "iotop_lost_total{what=\"%s\"} %" PRIu64 "\n", loss_names[i], losses[i]);
    write_head(out, "free_names", "gauge", "Names that can still get series of their own.");
    out_printf(out, "iotop_free_names %zu\n",
               metrics->max_names + OTHER_ID - intern_count(metrics->labels));
    write_head(out, "counted_seconds_total", "counter", "The time that the counters cover.");
    out_str(out, "iotop_counted_seconds_total");
    write_value(out, accounts->total.duration_ns, true);
}

void metrics_write(const struct metrics *metrics, const struct accounts *accounts, struct out *out)
{
    write_typed(metrics, out, "read_bytes_total", "Bytes that programs received.", IO_READ);
    write_typed(metrics, out, "write_bytes_total", "Bytes that programs handed over.", IO_WRITE);
    write_typed(metrics, out, "reads_total", "Reads that succeeded.", IO_READ + 1);
    write_typed(metrics, out, "writes_total", "Writes that succeeded.", IO_WRITE + 1);
    write_plain(metrics, out);
    write_latencies(metrics, out);
    write_own(metrics, accounts, out);
}
