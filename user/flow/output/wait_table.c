#include "flow/output/wait_table.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/escape.h"
#include "core/intern.h"
#include "flow/output/why.h"

#define WIDTH 10
/* Past this many rows, a new kind of wait loses its stacks and joins the others of its call. */
#define MAX_ROWS 10000
/* The text shows this many of each section. */
#define SHOWN_ROWS 20

/* In the order of the output. */
enum wait_section {
    SECTION_ENDED,
    SECTION_OPEN,
    SECTION_TIMED,
};

struct wait_row {
    const char *name;
    enum call_kind kind;
    enum wait_section section;
    uint64_t count, total_ns, most_ns;
    struct explanation *longest; /* owned; its times are those of all the calls */
};

struct wait_table {
    struct intern *keys; /* a key's number, less one, is its row */
    struct wait_row *rows;
    size_t row_count, row_capacity;
    struct out key;
};

struct wait_table *wait_table_new(void)
{
    struct wait_table *table = malloc(sizeof(*table));

    if (!table)
        return NULL;
    *table = (struct wait_table){.keys = intern_new(), .key = OUT_MEMORY};
    if (table->keys)
        return table;
    free(table);
    return NULL;
}

void wait_table_free(struct wait_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->row_count; i++)
        explanation_free(table->rows[i].longest);
    free(table->rows);
    intern_free(table->keys);
    out_free(&table->key);
    free(table);
}

static void put_part(struct out *key, const char *text, size_t size_bytes)
{
    out_bytes(key, &size_bytes, sizeof(size_bytes));
    if (size_bytes)
        out_bytes(key, text, size_bytes);
}

static enum wait_section section_of(const struct explanation *explanation)
{
    if (!explanation->has_times)
        return SECTION_OPEN;
    return explanation->waker_count && explanation->wakers[0].kind == WAKER_TIMER ? SECTION_TIMED
                                                                                  : SECTION_ENDED;
}

/* The threads of a pool differ in their names, so a waker with a stack is known by that alone. */
static void make_key(struct out *key, const struct call *call, bool has_stacks)
{
    const struct explanation *explanation = call->explanation;
    const struct waker *waker = explanation->wakers;

    key->size_bytes = 0;
    put_part(key, call->name, strlen(call->name));
    out_char(key, (char)call->kind);
    out_char(key, (char)section_of(explanation));
    out_char(key, (char)(explanation->waker_count ? waker->kind : WAKER_KIND_COUNT));
    if (!has_stacks)
        return;
    put_part(key, explanation->stack.data, explanation->stack.size_bytes);
    if (explanation->waker_count && waker->stack.size_bytes)
        put_part(key, waker->stack.data, waker->stack.size_bytes);
    else if (explanation->waker_count)
        put_part(key, waker->name, strlen(waker->name));
}

static struct wait_row *row_for(struct wait_table *table, const struct call *call, bool *has_stacks)
{
    make_key(&table->key, call, true);
    *has_stacks = table->row_count < MAX_ROWS ||
                  intern_find(table->keys, table->key.data, table->key.size_bytes);
    if (!*has_stacks)
        make_key(&table->key, call, false);
    if (table->key.error || ARRAY_RESERVE(table->rows, table->row_capacity, table->row_count + 1))
        return NULL;

    uint32_t number = intern_bytes(table->keys, table->key.data, table->key.size_bytes);
    if (number > table->row_count)
        table->rows[table->row_count++] = (struct wait_row){
            call->name, call->kind, section_of(call->explanation), .longest = explanation_new()};
    return number && table->rows[number - 1].longest ? &table->rows[number - 1] : NULL;
}

static bool has_waited(const struct event *end)
{
    const struct call *call = end->call;

    if (!call->has_explanation)
        return false;
    /* Only a sleeping thread's stack is taken at the end. */
    if (end->flags & IS_AT_END)
        return call->kind == KIND_SYSCALL && call->explanation->stack.size_bytes;

    /* A function's waits are in the rows of the calls under it, if those were traced. */
    const struct wait_sums *times = &call->explanation->times;
    uint64_t waited_ns = times->runqueue_ns + times->disk_ns + times->asleep_ns;
    return call->explanation->has_times && waited_ns &&
           (call->kind != KIND_FUNCTION || call->inner_ns < waited_ns / 2);
}

int wait_table_add(struct wait_table *table, const struct event *end)
{
    const struct call *call = end->call;

    if (!has_waited(end))
        return 0;

    const struct wait_sums *times = &call->explanation->times;
    bool has_stacks;
    struct wait_row *row = row_for(table, call, &has_stacks);
    if (!row)
        return -ENOMEM;

    struct wait_sums sums = row->longest->times;
    if (end->duration_ns > row->most_ns) {
        row->most_ns = end->duration_ns;
        explanation_copy(row->longest, call->explanation, has_stacks);
    }
    row->count++;
    row->total_ns += end->duration_ns;
    row->longest->times = (struct wait_sums){
        sums.runqueue_ns + times->runqueue_ns, sums.disk_ns + times->disk_ns,
        sums.asleep_ns + times->asleep_ns, sums.throttled_ns + times->throttled_ns};
    return 0;
}

static int by_rank(const void *left, const void *right)
{
    const struct wait_row *a = left, *b = right;

    if (a->section != b->section)
        return compare_u64(a->section, b->section);
    return a->total_ns != b->total_ns ? compare_u64(b->total_ns, a->total_ns)
                                      : strcmp(a->name, b->name);
}

static void write_json_row(struct out *out, const struct wait_row *row)
{
    struct json json = {.out = out};

    json_open(&json, NULL);
    json_string(&json, "type", "wait");
    json_string(&json, "kind", call_kind_name(row->kind));
    json_string(&json, "name", row->name);
    json_u64(&json, "count", row->count);
    json_u64(&json, "total_ns", row->total_ns);
    json_u64(&json, "max_ns", row->most_ns);
    json_bool(&json, "timer_only", row->section == SECTION_TIMED);
    if (row->section == SECTION_OPEN)
        json_bool(&json, "at_end", true);
    write_whole_explanation_json(&json, row->longest, row->total_ns);
    json_close_line(&json);
}

static void write_section(struct out *out, const char *title, const struct wait_row *rows,
                          size_t count)
{
    out_printf(out, "\n     COUNT     TOTAL       MAX  %s\n", title);
    for (const struct wait_row *row = rows; row < rows + min_u64(count, SHOWN_ROWS); row++) {
        out_printf(out, "%*" PRIu64, WIDTH, row->count);
        write_bound_column(out, row->total_ns, row->section == SECTION_OPEN, WIDTH);
        write_bound_column(out, row->most_ns, row->section == SECTION_OPEN, WIDTH);
        out_str(out, "  ");
        escape_text(out, row->name, strlen(row->name));
        out_char(out, '\n');
        write_whole_explanation_text(out, row->longest, row->total_ns);
    }
    if (count > SHOWN_ROWS)
        out_printf(out, "(%zu shorter kinds of wait; --json has them all)\n", count - SHOWN_ROWS);
}

void wait_table_write(struct wait_table *table, const struct writer_options *options)
{
    static const char *const titles[] = {"WAITS", "WAITS THAT HAD NOT ENDED",
                                         "WAITS THAT ONLY A TIMER ENDED"};
    const struct wait_row *rows = table->rows;

    if (!table->row_count || options->out->error)
        return;
    qsort(table->rows, table->row_count, sizeof(*rows), by_rank);
    for (size_t i = 0, first = 0; i < table->row_count; i++) {
        if (options->is_json) {
            write_json_row(options->out, &rows[i]);
        } else if (i + 1 == table->row_count || rows[i + 1].section != rows[i].section) {
            write_section(options->out, titles[rows[i].section], rows + first, i + 1 - first);
            first = i + 1;
        }
    }
}
