/* -c: a row for each call. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "calls/constants.h"
#include "core/escape.h"
#include "core/histogram.h"
#include "core/table.h"
#include "flow/output/wait_table.h"
#include "flow/output/writer.h"

#define WIDTH 10
/* Recursion through more calls than this is not recognised. */
#define MAX_CALLERS_SEARCHED 1024

struct row_key {
    const char *name, *file;
    uintptr_t kind; /* a saved trace has one "write" for the syscall and the request */
};

struct row {
    struct row_key key;
    enum call_kind kind;
    uint64_t count, errors, total_ns, self_ns;
    uint64_t partial_count; /* calls that were not seen whole, and make the times lower bounds */
    bool is_usdt;
    struct histogram durations;
};

struct call_table {
    struct writer base;
    struct table *rows;
    struct wait_table *waits;
};

static bool is_recursive(const struct call *call)
{
    const struct call *caller = call->kind == KIND_FUNCTION ? call->caller : NULL;

    for (int i = 0; caller && i < MAX_CALLERS_SEARCHED; i++, caller = caller->caller)
        if (caller->name == call->name && caller->file == call->file)
            return true;
    return false;
}

static struct row *row_for(struct call_table *table, enum call_kind kind, const char *name,
                           const char *file)
{
    struct row_key key = {name, file, kind};
    struct row *row = table_insert(table->rows, &key);

    if (!row) {
        table->base.options.out->error = -ENOMEM;
        return NULL;
    }
    row->key = key;
    row->kind = kind;
    return row;
}

static void add_durations(struct call_table *table, struct row *row, uint64_t duration_ns,
                          uint64_t count)
{
    if (histogram_add(&row->durations, duration_ns, count))
        table->base.options.out->error = -ENOMEM;
}

static void take(void *context, const struct event *event)
{
    struct call_table *table = context;
    const struct call *call = event->call;
    struct row *row;

    if (event->type == EVENT_USDT && (row = row_for(table, KIND_FUNCTION, event->name, NULL))) {
        row->is_usdt = true;
        row->count++;
    }
    if (!call || (event->type != EVENT_EXIT && !(event->flags & IS_AT_END)) ||
        event->duration_ns < table->base.options.least_ns ||
        !(row = row_for(table, call->kind, call->name, call->file)))
        return;
    if (event->flags & (HAS_DURATION | IS_LOWER_BOUND))
        add_durations(table, row, event->duration_ns, 1);
    if (event->duration_ns >= table->base.options.least_wait_ns &&
        wait_table_add(table->waits, event))
        table->base.options.out->error = -ENOMEM;
    row->count++;
    row->partial_count += (event->flags & (HAS_DURATION | IS_LOWER_BOUND)) != HAS_DURATION;
    row->errors += event_has_failed(event);
    row->self_ns += event->duration_ns - min_u64(event->duration_ns, call->inner_ns);
    if (!is_recursive(call))
        row->total_ns += event->duration_ns;
}

void call_table_add_sum(struct writer *writer, const char *name, const struct call_sum *sum)
{
    struct call_table *table = (struct call_table *)writer;
    struct row *row = sum->count ? row_for(table, KIND_SYSCALL, name, NULL) : NULL;

    if (!row)
        return;
    /* The calls share a bucket, so the mean of the others is in it too. */
    add_durations(table, row, sum->most_ns, 1);
    if (sum->count > 1)
        add_durations(table, row, (sum->total_ns - sum->most_ns) / (sum->count - 1),
                      sum->count - 1);
    row->count += sum->count;
    row->errors += sum->errors;
    row->total_ns += sum->total_ns;
    row->self_ns += sum->total_ns;
}

static int by_name(const void *left, const void *right)
{
    const struct row *a = left, *b = right;

    return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->key.name, b->key.name);
}

static int by_total(const void *left, const void *right)
{
    const struct row *a = left, *b = right;

    return a->total_ns != b->total_ns ? compare_u64(b->total_ns, a->total_ns) : by_name(a, b);
}

static void write_text_row(struct out *out, const struct row *row)
{
    uint64_t times_ns[] = {row->total_ns, row->self_ns, histogram_percentile(&row->durations, 50),
                           histogram_percentile(&row->durations, 99), row->durations.most};

    out_printf(out, "%*" PRIu64 "%*" PRIu64, WIDTH, row->count, WIDTH - 2, row->errors);
    for (size_t i = 0; i < ARRAY_LEN(times_ns); i++) {
        if (row->is_usdt)
            out_printf(out, "%*s", WIDTH, "-");
        else
            write_bound_column(out, times_ns[i], row->partial_count, WIDTH);
    }
    out_str(out, row->is_usdt ? "  usdt " : row->kind == KIND_BLOCK ? "  block " : "  ");
    escape_text(out, row->key.name, strlen(row->key.name));
    if (row->key.file) {
        const char *name = basename(row->key.file);

        out_str(out, "  (");
        escape_text(out, name, strlen(name));
        out_char(out, ')');
    }
    out_char(out, '\n');
}

static void write_json_row(struct out *out, const struct row *row)
{
    struct json json = {.out = out};

    json_open(&json, NULL);
    json_string(&json, "type", "call");
    json_string(&json, "kind", row->is_usdt ? "usdt" : call_kind_name(row->kind));
    json_string(&json, "name", row->key.name);
    if (row->key.file)
        json_string(&json, "file", row->key.file);
    json_u64(&json, "count", row->count);
    json_u64(&json, "errors", row->errors);
    json_u64(&json, "total_ns", row->total_ns);
    json_u64(&json, "self_ns", row->self_ns);
    json_u64(&json, "p50_ns", histogram_percentile(&row->durations, 50));
    json_u64(&json, "p99_ns", histogram_percentile(&row->durations, 99));
    json_u64(&json, "max_ns", row->durations.most);
    if (row->partial_count) {
        json_u64(&json, "partial", row->partial_count);
        json_bool(&json, "lower_bound", true);
    }
    json_close_line(&json);
}

/* A syscall has one row for each ABI that made it. Joins them, and returns the new count. */
static size_t join_abis(struct row *rows, size_t count)
{
    size_t kept = 0;

    qsort(rows, count, sizeof(*rows), by_name);
    for (size_t i = 0; i < count; i++) {
        struct row *last = kept ? &rows[kept - 1] : NULL;

        if (!last || last->kind != KIND_SYSCALL || by_name(last, &rows[i]) ||
            histogram_merge(&last->durations, &rows[i].durations)) {
            rows[kept++] = rows[i];
            continue;
        }
        last->count += rows[i].count;
        last->partial_count += rows[i].partial_count;
        last->errors += rows[i].errors;
        last->total_ns += rows[i].total_ns;
        last->self_ns += rows[i].self_ns;
        histogram_reset(&rows[i].durations);
    }
    return kept;
}

static void finish(void *context, const struct closing_counts *counts)
{
    struct call_table *table = context;
    struct out *out = table->base.options.out;
    struct row *rows = calloc(table_count(table->rows) + 1, sizeof(*rows));
    size_t count = 0;

    if (!rows) {
        out->error = -ENOMEM;
        return;
    }
    for (struct table_cursor at = {0}; table_next(table->rows, &at);)
        rows[count++] = *(struct row *)at.value;
    table_clear(table->rows);
    count = join_abis(rows, count);
    qsort(rows, count, sizeof(*rows), by_total);
    if (!table->base.options.is_json && (count || !table->base.options.has_requests))
        out_str(out,
                "     COUNT  ERRORS     TOTAL      SELF       P50       P99       MAX  CALL\n");
    for (size_t i = 0; i < count; i++) {
        (table->base.options.is_json ? write_json_row : write_text_row)(out, &rows[i]);
        histogram_reset(&rows[i].durations);
    }
    wait_table_write(table->waits, &table->base.options);
    if (table->base.options.is_json)
        write_json_summary(table, counts);
    free(rows);
}

static void release(void *context)
{
    struct call_table *table = context;

    for (struct table_cursor at = {0}; table->rows && table_next(table->rows, &at);)
        histogram_reset(&((struct row *)at.value)->durations);
    table_free(table->rows);
    wait_table_free(table->waits);
}

struct writer *call_table_new(const struct writer_options *options)
{
    struct call_table *table = writer_allocate(sizeof(*table), options);

    if (!table)
        return NULL;
    table->base.take = take;
    table->base.finish = finish;
    table->base.release = release;
    table->rows = table_new(sizeof(struct row_key), sizeof(struct row));
    table->waits = wait_table_new();
    if (!table->rows || !table->waits) {
        writer_free(&table->base);
        return NULL;
    }
    return &table->base;
}
