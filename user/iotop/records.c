/* JSON and CSV. Both take a row's fields from one walk, so they cannot drift apart. */
#include "iotop/formats.h"

#include <inttypes.h>

#include "core/escape.h"
#include "core/json.h"

enum syntax {
    JSON,
    CSV_TITLES,
    CSV_VALUES,
};

struct field_writer {
    struct json json;
    enum syntax syntax;
    const struct io_report *report;
    bool has_column;
    const char *group; /* CSV has no nesting, so the innermost object's name is a prefix */
};

/* Returns whether the value should follow. */
static bool start_field(struct field_writer *writer, const char *name)
{
    if (writer->syntax == JSON) {
        json_key(&writer->json, name);
        return true;
    }
    if (writer->has_column)
        out_char(writer->json.out, ',');
    writer->has_column = true;
    if (writer->syntax == CSV_TITLES)
        out_printf(writer->json.out, "%s%s%s", writer->group ? writer->group : "",
                   writer->group ? "_" : "", name);
    return writer->syntax == CSV_VALUES;
}

static void open_group(struct field_writer *writer, const char *name)
{
    writer->group = name;
    if (writer->syntax == JSON)
        json_open(&writer->json, name);
}

static void close_group(struct field_writer *writer)
{
    writer->group = NULL;
    if (writer->syntax == JSON)
        json_close(&writer->json);
}

static void number_field(struct field_writer *writer, const char *name, uint64_t value)
{
    if (start_field(writer, name))
        out_u64(writer->json.out, value);
}

/* What is not known is null, or empty in CSV. */
static void measure_field(struct field_writer *writer, const char *name, uint64_t value,
                          bool is_known)
{
    if (is_known)
        number_field(writer, name, value);
    else if (writer->syntax == JSON)
        json_null(&writer->json, name);
    else
        start_field(writer, name);
}

static void flag_field(struct field_writer *writer, const char *name, bool value)
{
    if (start_field(writer, name))
        out_str(writer->json.out, value ? "true" : "false");
}

static void text_field(struct field_writer *writer, const char *name, const char *text)
{
    if (writer->syntax == JSON)
        json_string(&writer->json, name, text);
    else if (start_field(writer, name))
        escape_csv(writer->json.out, text, strlen(text));
}

static void write_period(struct field_writer *writer, const struct period *period)
{
    char time[DATETIME_TEXT_BYTES];

    *put_rfc3339(time, &(struct datetime){0}, period->end_unix_ns) = '\0';
    text_field(writer, "time", time);
    if (start_field(writer, "seconds"))
        out_printf(writer->json.out, "%" PRIu64 ".%09" PRIu64, period->duration_ns / NS_PER_SEC,
                   period->duration_ns % NS_PER_SEC);
    number_field(writer, "lost", losses_sum(&period->losses));
}

static void write_tally(struct field_writer *writer, enum view_kind kind, const struct tally *tally)
{
    const __u64 *counts = tally->counts.of;
    bool has_calls = report_knows(writer->report, COLUMN_READS, kind);

    for (int id = 0; id < COLUMN_COUNT; id++)
        if (columns[id].flags & IS_FIELD && column_applies(id, kind, false))
            measure_field(writer, columns[id].name, column_of_tally(id, tally),
                          report_knows(writer->report, id, kind));
    open_group(writer, "by_type");
    for (int type = 0; type < IO_TYPE_COUNT; type++) {
        open_group(writer, io_type_names[type]);
        measure_field(writer, "read_bytes", counts[COUNT_BYTES(type, IO_READ)], has_calls);
        measure_field(writer, "write_bytes", counts[COUNT_BYTES(type, IO_WRITE)], has_calls);
        measure_field(writer, "reads", counts[COUNT_CALLS(type, IO_READ)], has_calls);
        measure_field(writer, "writes", counts[COUNT_CALLS(type, IO_WRITE)], has_calls);
        close_group(writer);
    }
    close_group(writer);
}

static void write_lifetime(struct field_writer *writer, const struct io_row *row)
{
    static const char *const names[PROC_IO_FIELD_COUNT] = {
        "read_bytes",       "write_bytes",           "reads", "writes", "disk_read_bytes",
        "disk_write_bytes", "cancelled_write_bytes",
    };

    open_group(writer, "lifetime");
    for (int field = 0; field < PROC_IO_FIELD_COUNT; field++)
        number_field(writer, names[field], row_lifetime(row, field));
    close_group(writer);
}

static void write_identity(struct field_writer *writer, struct io_report *report,
                           const struct io_row *row)
{
    static const char *const name_fields[VIEW_KIND_COUNT] = {
        [BY_COMMAND] = "comm", [BY_USER] = "user",     [BY_CGROUP] = "cgroup",
        [BY_FILE] = "path",    [BY_DEVICE] = "device",
    };
    enum view_kind kind = report->view->kind;

    if (report_has_column(report, COLUMN_PID))
        number_field(writer, "pid", row->pid);
    if (kind == BY_THREAD)
        number_field(writer, "tid", row->tid);
    if (view_has_pids(kind)) {
        text_field(writer, "comm", row->is_other ? report_label(report, row) : row->comm);
        text_field(writer, "cmdline", report_cmdline(report, row));
        text_field(writer, "user", report_user(report, row));
    } else {
        text_field(writer, name_fields[kind], report_label(report, row));
    }
    if (view_has_pids(kind) || kind == BY_USER)
        number_field(writer, "uid", row->uid);
    if (report_has_column(report, COLUMN_PROCESSES))
        number_field(writer, "processes",
                     column_of_row(COLUMN_PROCESSES, row, report->selection.is_total));
    if (view_has_tasks(kind))
        flag_field(writer, "exited", report_row_has_exited(report, row));
    flag_field(writer, "other", row->is_other);
}

static void write_row(struct field_writer *writer, struct io_report *report,
                      const struct io_row *row)
{
    write_identity(writer, report, row);
    write_tally(writer, report->view->kind, row_tally(row, report->selection.is_total));
    if (report->selection.has_lifetime)
        write_lifetime(writer, row);
}

static void write_devices(struct json *json, const struct io_report *report)
{
    static const char *const names[DEVICE_COUNTER_COUNT] = {"read_bytes", "write_bytes", "reads",
                                                            "writes",     "busy_ns",     "wait_ns"};
    const struct devices *devices = &report->accounts->devices;
    bool is_total = report->selection.is_total;

    json_open_array(json, "devices");
    for (size_t at = 0; at < devices->count; at++) {
        const struct device *device = &devices->list[at];

        if (!device_is_listed(device, is_total))
            continue;
        json_open(json, NULL);
        json_string(json, "name", device->name);
        json_bool(json, "virtual", device->is_virtual);
        for (int i = 0; i < DEVICE_COUNTER_COUNT; i++)
            json_u64(json, names[i], device_counts(device, is_total)->of[i]);
        json_close(json);
    }
    json_close_array(json);
}

void write_json(struct out *out, struct io_report *report, const char *type)
{
    struct field_writer writer = {.json.out = out, .syntax = JSON, .report = report};
    struct json *json = &writer.json;
    const struct losses *losses = &report->period->losses;
    bool is_live = !report->accounts->is_recorded;

    json_open(json, NULL);
    json_string(json, "type", type);
    write_period(&writer, report->period);
    measure_field(&writer, "skipped", losses->of[LOSS_SKIPPED], is_live);
    json_open(json, "losses");
    for (int i = 0; i < LOSS_SKIPPED; i++)
        measure_field(&writer, loss_names[i], losses->of[i], is_live || i == LOSS_EXITS);
    json_close(json);
    json_string(json, "by", view_names[report->view->kind]);
    json_bool(json, "accumulated", report->selection.is_total);
    if (report->selection.is_total)
        json_u64(json, "folded", report->view->folded_rows);
    json_open(json, "sum");
    write_tally(&writer, BY_PROCESS, report->sum);
    json_close(json);
    write_devices(json, report);
    json_open_array(json, "rows");
    for (size_t i = 0; i < report->count; i++) {
        json_open(json, NULL);
        write_row(&writer, report, report->entries[i].row);
        json_close(json);
    }
    json_close_array(json);
    json_close_line(json);
}

static void write_csv_line(struct out *out, enum syntax syntax, struct io_report *report,
                           const struct io_row *row)
{
    struct field_writer writer = {.json.out = out, .syntax = syntax, .report = report};

    write_period(&writer, report->period);
    write_row(&writer, report, row);
    out_char(out, '\n');
}

void write_csv(struct out *out, struct io_report *report, bool has_titles)
{
    if (has_titles)
        write_csv_line(out, CSV_TITLES, report, &report->view->other);
    for (size_t i = 0; i < report->count; i++)
        write_csv_line(out, CSV_VALUES, report, report->entries[i].row);
}
