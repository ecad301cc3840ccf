/* -c --by process: a row for each process, longest first. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/escape.h"
#include "core/launch.h"
#include "flow/output/writer.h"
#include "process/processes.h"

/* Past this many, the shortest are folded into one row. */
#define MAX_ROWS ((size_t)10000)
#define COMMAND_BYTES 1024
#define WIDTH 10

struct process_times {
    uint64_t wall_ns, cpu_ns, io_wait_ns;
    bool is_partial;   /* its start is not known, so `wall_ns` is a lower bound */
    bool is_bystander; /* it gets no row unless it does something */
};

struct process_row {
    pid_t pid, parent;
    uint64_t start_ns;
    struct process_times times;
    int status;
    bool has_exited;
    char *command; /* owned; may be NULL */
};

struct process_table {
    struct writer base;
    struct processes *living; /* each with its struct process_times, and one reference */
    struct process_row *rows;
    size_t row_count, row_capacity;
    struct process_times folded;
    uint64_t folded_count;
};

static int by_wall_time(const void *left, const void *right)
{
    const struct process_row *a = left, *b = right;

    return a->times.wall_ns != b->times.wall_ns ? compare_u64(b->times.wall_ns, a->times.wall_ns)
                                                : compare_u64((uint64_t)a->pid, (uint64_t)b->pid);
}

static void fold_shortest(struct process_table *table)
{
    if (table->row_count)
        qsort(table->rows, table->row_count, sizeof(*table->rows), by_wall_time);
    for (; table->row_count > MAX_ROWS; table->folded_count++) {
        struct process_row *row = &table->rows[--table->row_count];

        table->folded.wall_ns += row->times.wall_ns;
        table->folded.cpu_ns += row->times.cpu_ns;
        table->folded.io_wait_ns += row->times.io_wait_ns;
        free(row->command);
    }
}

static void retire(struct process_table *table, struct process *process, uint64_t end_ns,
                   int status)
{
    struct process_times *times = process->data;

    times->wall_ns = end_ns - min_u64(end_ns, process->start_ns);
    if (times->wall_ns >= table->base.options.least_ns && !times->is_bystander) {
        if (ARRAY_RESERVE(table->rows, table->row_capacity, table->row_count + 1))
            table->base.options.out->error = -ENOMEM;
        else
            table->rows[table->row_count++] =
                (struct process_row){process->pid,
                                     process->parent,
                                     process->start_ns,
                                     *times,
                                     status,
                                     process->has_exited,
                                     process->cmdline ? strdup(process->cmdline) : NULL};
    }
    process_release(process);
    if (table->row_count >= 2 * MAX_ROWS)
        fold_shortest(table);
}

static void take_fork(struct process_table *table, struct process *parent, const struct event *fork)
{
    pid_t pid = (pid_t)fork->value;

    if (pid == parent->pid)
        return;
    /* The first look at the machine may have found it, or its exit was lost. */
    process_release(processes_find(table->living, pid));
    if (!process_fork(parent, pid, fork->mono_ns))
        table->base.options.out->error = -ENOMEM;
}

static struct process *process_of(struct process_table *table, const struct event *event)
{
    struct process *process = processes_find(table->living, (pid_t)event->pid);

    if (process || event->type == EVENT_IO_WAIT || event->type == EVENT_PROCESS_RUNS_ON)
        return process;
    process = processes_add(table->living, (pid_t)event->pid, event->mono_ns);
    if (process)
        ((struct process_times *)process->data)->is_partial = true;
    else
        table->base.options.out->error = -ENOMEM;
    return process;
}

static void take(void *context, const struct event *event)
{
    struct process_table *table = context;
    struct process *process =
        event->pid && event->type != EVENT_ABANDON ? process_of(table, event) : NULL;

    if (!process)
        return;

    struct process_times *times = process->data;
    bool is_found = event->type == EVENT_PROCESS_FOUND;
    if (event->type != EVENT_PROCESS_RUNS_ON)
        times->is_bystander = event->flags & IS_BYSTANDER;
    if (is_found)
        process->parent = (pid_t)event->value;
    if (is_found || event->type == EVENT_EXEC)
        process_set_cmdline(process, event->text, min_u64(event->text_bytes, COMMAND_BYTES));
    if ((is_found || event->type == EVENT_PROCESS_EXIT) && event->duration_ns) {
        process->start_ns = event->mono_ns - min_u64(event->mono_ns, event->duration_ns);
        times->is_partial = false;
    }
    if (event->type == EVENT_FORK) {
        take_fork(table, process, event);
    } else if (event->type == EVENT_THREAD_EXIT) {
        times->cpu_ns += event->duration_ns;
    } else if (event->type == EVENT_PROCESS_RUNS_ON) {
        times->cpu_ns = event->duration_ns;
    } else if (event->type == EVENT_IO_WAIT) {
        times->io_wait_ns += event->duration_ns;
    } else if (event->type == EVENT_PROCESS_EXIT) {
        process->has_exited = true;
        retire(table, process, event->mono_ns, (int)event->value);
    }
}

/* A saved trace has neither CPU time nor I/O waits. */
static void write_json_times(struct json *json, const struct writer *writer,
                             const struct process_times *times)
{
    json_u64(json, "wall_ns", times->wall_ns);
    if (writer->options.is_saved) {
        json_null(json, "cpu_ns");
        json_null(json, "io_wait_ns");
    } else {
        json_u64(json, "cpu_ns", times->cpu_ns);
        json_u64(json, "io_wait_ns", times->io_wait_ns);
    }
    if (times->is_partial)
        json_bool(json, "lower_bound", true);
}

static void write_text_times(const struct writer *writer, const struct process_times *times)
{
    struct out *out = writer->options.out;

    write_bound_column(out, times->wall_ns, times->is_partial, WIDTH);
    if (writer->options.is_saved) {
        out_printf(out, "%*s%*s", WIDTH, "-", WIDTH, "-");
    } else {
        write_duration_column(out, times->cpu_ns, WIDTH);
        write_duration_column(out, times->io_wait_ns, WIDTH);
    }
}

static void write_json_row(struct writer *writer, const struct process_row *row)
{
    struct json json = {.out = writer->options.out};

    json_open(&json, NULL);
    json_string(&json, "type", "process");
    json_i64(&json, "pid", row->pid);
    json_i64(&json, "parent", row->parent);
    json_time(&json, "time", &writer->datetime,
              wallclock_unix_ns(writer->options.wallclock, row->start_ns));
    write_json_times(&json, writer, &row->times);
    if (row->has_exited)
        json_i64(&json, "status", shell_status(row->status));
    json_string(&json, "cmdline", row->command ? row->command : "?");
    json_close_line(&json);
}

static void write_text_row(struct writer *writer, const struct process_row *row)
{
    struct out *out = writer->options.out;
    const char *command = row->command ? row->command : "?";
    int64_t unix_ns = wallclock_unix_ns(writer->options.wallclock, row->start_ns);
    char start[DATETIME_TEXT_BYTES];

    *put_time_of_day(start, &writer->datetime, unix_ns, 3) = '\0';
    out_printf(out, "%7d %7d  %s", row->pid, row->parent, start);
    write_text_times(writer, &row->times);
    if (row->has_exited)
        out_printf(out, "%8d  ", shell_status(row->status));
    else
        out_str(out, " running  ");
    escape_text(out, command, strlen(command));
    out_char(out, '\n');
}

static void write_folded(const struct process_table *table)
{
    struct json json = {.out = table->base.options.out};

    if (!table->base.options.is_json) {
        out_repeat(json.out, ' ', strlen("    PID  PARENT  00:00:00.000"));
        write_text_times(&table->base, &table->folded);
        out_printf(json.out, "%10s(%" PRIu64 " shorter processes)\n", "", table->folded_count);
        return;
    }
    json_open(&json, NULL);
    json_string(&json, "type", "shorter_processes");
    write_json_times(&json, &table->base, &table->folded);
    json_u64(&json, "count", table->folded_count);
    json_close_line(&json);
}

static void finish(void *context, const struct closing_counts *counts)
{
    struct process_table *table = context;
    bool is_json = table->base.options.is_json;
    struct process *process;

    for (struct table_cursor at = {0}; (process = processes_next(table->living, &at));)
        retire(table, process, counts->mono_ns, 0);
    fold_shortest(table);
    if (!is_json)
        out_str(table->base.options.out,
                "    PID  PARENT  START             WALL       CPU  I/O WAIT  STATUS  COMMAND\n");
    for (size_t i = 0; i < table->row_count; i++)
        (is_json ? write_json_row : write_text_row)(&table->base, &table->rows[i]);
    if (table->folded_count)
        write_folded(table);
    if (is_json)
        write_json_summary(table, counts);
}

static void release(void *context)
{
    struct process_table *table = context;

    for (size_t i = 0; i < table->row_count; i++)
        free(table->rows[i].command);
    free(table->rows);
    processes_free(table->living);
}

struct writer *process_table_new(const struct writer_options *options)
{
    struct process_table *table = writer_allocate(sizeof(*table), options);

    if (!table)
        return NULL;
    table->base.take = take;
    table->base.finish = finish;
    table->base.release = release;
    table->living =
        processes_new(&(struct processes_options){.data_bytes = sizeof(struct process_times)});
    if (!table->living) {
        writer_free(&table->base);
        return NULL;
    }
    return &table->base;
}
