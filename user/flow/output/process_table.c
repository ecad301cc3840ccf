/* -c --by process: a row for each process, longest first. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/array.h"
#include "core/clock.h"
#include "core/escape.h"
#include "core/file.h"
#include "core/launch.h"
#include "core/table.h"
#include "flow/output/writer.h"

/* Past this many, the shortest are folded into one row. */
#define MAX_ROWS ((size_t)10000)
#define COMMAND_BYTES 1024
#define WIDTH 10

struct process {
    uint32_t pid, parent;
    uint64_t start_ns, wall_ns, cpu_ns, io_wait_ns;
    int status;
    bool has_exited;
    char *command; /* owned; may be NULL */
};

struct process_table {
    struct writer base;
    struct table *living; /* pid -> struct process */
    struct process *rows;
    size_t row_count, row_capacity;
    struct process folded;
    uint64_t folded_count;
};

static void set_command(struct process *process, const char *words, size_t size_bytes)
{
    size_bytes = min_u64(size_bytes, COMMAND_BYTES);
    while (size_bytes && !words[size_bytes - 1])
        size_bytes--;
    free(process->command);
    process->command = calloc(size_bytes + 1, 1);
    for (size_t i = 0; process->command && i < size_bytes; i++)
        process->command[i] = (char)(words[i] ? words[i] : ' ');
}

/* Fields 4 (the parent), 14 and 15 (CPU time) and 22 (the start) of /proc/PID/stat. */
static bool read_stat(struct process *process)
{
    uint64_t fields[23] = {0}, tick_ns = NS_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK);
    char text[1024];
    char *at = proc_read_text((pid_t)process->pid, "stat", text, sizeof(text)) > 0
                   ? strrchr(text, ')')
                   : NULL;

    for (size_t field = 3; at && field < ARRAY_LEN(fields); field++)
        if ((at = strchr(at + 1, ' ')))
            fields[field] = strtoull(at, NULL, 10);
    if (!at)
        return false;
    process->parent = (uint32_t)fields[4];
    process->cpu_ns = (fields[14] + fields[15]) * tick_ns;

    uint64_t age_ns = (uint64_t)clock_read_ns(CLOCK_BOOTTIME) - fields[22] * tick_ns,
             now_ns = clock_kernel_ns();
    process->start_ns = now_ns - min_u64(now_ns, age_ns);
    return true;
}

static struct process *add(struct process_table *table, uint32_t pid)
{
    struct process *process = table_insert(table->living, &pid);

    if (!process) {
        table->base.options.out->error = -ENOMEM;
        return NULL;
    }
    free(process->command);
    *process = (struct process){.pid = pid};
    return process;
}

/* A process whose fork was not seen is described from /proc, if it is still there. */
static struct process *find(struct process_table *table, uint32_t pid)
{
    struct process *process = table_find(table->living, &pid);
    char words[COMMAND_BYTES];

    if (process || !(process = add(table, pid)))
        return process;

    ssize_t length = proc_read_text((pid_t)pid, "cmdline", words, sizeof(words));
    if (length > 0)
        set_command(process, words, (size_t)length);
    read_stat(process);
    process->cpu_ns = 0;
    return process;
}

static int by_wall_time(const void *left, const void *right)
{
    const struct process *a = left, *b = right;

    return a->wall_ns != b->wall_ns ? compare_u64(b->wall_ns, a->wall_ns)
                                    : compare_u64(a->pid, b->pid);
}

static void fold_shortest(struct process_table *table)
{
    if (table->row_count)
        qsort(table->rows, table->row_count, sizeof(*table->rows), by_wall_time);
    for (; table->row_count > MAX_ROWS; table->folded_count++) {
        struct process *row = &table->rows[--table->row_count];

        table->folded.wall_ns += row->wall_ns;
        table->folded.cpu_ns += row->cpu_ns;
        table->folded.io_wait_ns += row->io_wait_ns;
        free(row->command);
    }
}

static void retire(struct process_table *table, struct process *process)
{
    if (process->wall_ns < table->base.options.least_ns) {
        free(process->command);
    } else if (ARRAY_RESERVE(table->rows, table->row_capacity, table->row_count + 1)) {
        table->base.options.out->error = -ENOMEM;
        free(process->command);
    } else {
        table->rows[table->row_count++] = *process;
    }
    table_remove(table->living, &(uint32_t){process->pid});
    if (table->row_count >= 2 * MAX_ROWS)
        fold_shortest(table);
}

static void take_fork(struct process_table *table, const struct process *parent,
                      const struct event *fork)
{
    const char *command = parent->command;
    struct process *child = fork->value != fork->pid ? add(table, (uint32_t)fork->value) : NULL;

    if (child) {
        child->parent = fork->pid;
        child->start_ns = fork->mono_ns;
        child->command = command ? strdup(command) : NULL;
    }
}

static void take(void *context, const struct event *event)
{
    struct process_table *table = context;

    if (event->call || event->type == EVENT_LOST)
        return;

    struct process *process = find(table, event->pid);
    if (!process)
        return;
    if (event->type == EVENT_FORK) {
        take_fork(table, process, event);
    } else if (event->type == EVENT_EXEC) {
        set_command(process, event->text, event->text_bytes);
    } else if (event->type == EVENT_THREAD_EXIT) {
        process->cpu_ns += event->duration_ns;
    } else if (event->type == EVENT_IO_WAIT) {
        process->io_wait_ns += event->duration_ns;
    } else if (event->type == EVENT_PROCESS_EXIT) {
        process->start_ns = event->mono_ns - event->duration_ns;
        process->wall_ns = event->duration_ns;
        process->status = (int)event->value;
        process->has_exited = true;
        retire(table, process);
    }
}

static void write_times(struct out *out, const struct process *row, bool is_json)
{
    if (is_json) {
        out_printf(out, "\"wall_ns\":%" PRIu64 ",\"cpu_ns\":%" PRIu64 ",\"io_wait_ns\":%" PRIu64,
                   row->wall_ns, row->cpu_ns, row->io_wait_ns);
        return;
    }
    write_duration_column(out, row->wall_ns, WIDTH);
    write_duration_column(out, row->cpu_ns, WIDTH);
    write_duration_column(out, row->io_wait_ns, WIDTH);
}

static void write_row(struct writer *writer, const struct process *row)
{
    struct out *out = writer->options.out;
    const char *command = row->command ? row->command : "?";
    int64_t unix_ns = wallclock_unix_ns(writer->options.wallclock, row->start_ns);
    char start[DATETIME_TEXT_BYTES];

    if (writer->options.is_json) {
        *put_rfc3339(start, &writer->datetime, unix_ns) = '\0';
        out_printf(out, "{\"type\":\"process\",\"pid\":%u,\"parent\":%u,\"time\":\"%s\",", row->pid,
                   row->parent, start);
        write_times(out, row, true);
        if (row->has_exited)
            out_printf(out, ",\"status\":%d", shell_status(row->status));
        out_str(out, ",\"cmdline\":");
        escape_json(out, command, strlen(command));
        out_str(out, "}\n");
        return;
    }
    *put_time_of_day(start, &writer->datetime, unix_ns, 3) = '\0';
    out_printf(out, "%7u %7u  %s", row->pid, row->parent, start);
    write_times(out, row, false);
    if (row->has_exited)
        out_printf(out, "%8d  ", shell_status(row->status));
    else
        out_str(out, " running  ");
    escape_text(out, command, strlen(command));
    out_char(out, '\n');
}

static void write_folded(const struct process_table *table)
{
    struct out *out = table->base.options.out;
    bool is_json = table->base.options.is_json;

    if (is_json)
        out_str(out, "{\"type\":\"shorter_processes\",");
    else
        out_repeat(out, ' ', strlen("    PID  PARENT  00:00:00.000"));
    write_times(out, &table->folded, is_json);
    if (is_json)
        out_printf(out, ",\"count\":%" PRIu64 "}\n", table->folded_count);
    else
        out_printf(out, "%10s(%" PRIu64 " shorter processes)\n", "", table->folded_count);
}

static void finish(void *context, const struct closing_counts *counts)
{
    struct process_table *table = context;

    for (struct table_cursor at = {0}; table_next(table->living, &at);) {
        struct process *process = at.value, now = {.pid = process->pid};

        if (read_stat(&now))
            process->cpu_ns = now.cpu_ns;
        process->wall_ns =
            process->start_ns ? counts->mono_ns - min_u64(counts->mono_ns, process->start_ns) : 0;
        retire(table, process);
    }
    fold_shortest(table);
    if (!table->base.options.is_json)
        out_str(table->base.options.out,
                "    PID  PARENT  START             WALL       CPU  I/O WAIT  STATUS  COMMAND\n");
    for (size_t i = 0; i < table->row_count; i++)
        write_row(&table->base, &table->rows[i]);
    if (table->folded_count)
        write_folded(table);
    if (table->base.options.is_json)
        write_json_summary(table, counts);
}

static void release(void *context)
{
    struct process_table *table = context;

    for (struct table_cursor at = {0}; table->living && table_next(table->living, &at);)
        free(((struct process *)at.value)->command);
    for (size_t i = 0; i < table->row_count; i++)
        free(table->rows[i].command);
    free(table->rows);
    table_free(table->living);
}

struct writer *process_table_new(const struct writer_options *options, const pid_t *pids,
                                 size_t pid_count)
{
    struct process_table *table = writer_allocate(sizeof(*table), options);

    if (!table)
        return NULL;
    table->base.take = take;
    table->base.finish = finish;
    table->base.release = release;
    table->living = table_new(sizeof(uint32_t), sizeof(struct process));
    if (!table->living) {
        writer_free(&table->base);
        return NULL;
    }
    for (size_t i = 0; i < pid_count; i++)
        find(table, (uint32_t)pids[i]);
    return &table->base;
}
