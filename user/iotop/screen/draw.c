/* All that surrounds the table: the header, the selected row in detail, the keys and the help. */
#include "iotop/screen/draw.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/datetime.h"
#include "core/units.h"
#include "iotop/cells.h"
#include "iotop/screen/table.h"

#define DETAIL_LINES 4
/* A lower screen does without the details, and a still lower one without the summary. */
#define HEIGHT_FOR_DETAILS 18
#define HEIGHT_FOR_SUMMARY 9

static void draw_tag(struct pen *pen, enum style style, const char *text)
{
    pen_text(pen, STYLE_FAINT, glyph(" · ", " | "));
    pen_text(pen, style, text);
}

static void draw_title(const struct screen *screen)
{
    const struct io_report *report = &screen->report;
    struct pen pen = pen_on_line(0, STYLE_PLAIN);
    char text[192], duration[UNITS_TEXT_BYTES];

    text[0] = ' ';
    *put_time_of_day(text + 1, &(struct datetime){0}, report->period->end_unix_ns, 0) = '\0';
    if (screen->playback)
        snprintf(text, sizeof(text), " %s", period_text_of(report->period).text);
    pen_right(&pen, STYLE_PLAIN, text);
    if (screen->is_paused)
        pen_right(&pen, STYLE_ALARM, " PAUSED");
    pen_text(&pen, STYLE_STRONG, "iotop-bpf");
    if (screen->focus_pid)
        snprintf(text, sizeof(text), "files of %d", screen->focus_pid);
    else
        snprintf(text, sizeof(text), "by %s", view_names[report->view->kind]);
    draw_tag(&pen, STYLE_STRONG, text);

    format_duration(duration, report->view->duration_ns);
    snprintf(text, sizeof(text), "totals over %s", duration);
    draw_tag(&pen, STYLE_PLAIN, report->selection.is_total ? text : "per second");
    if (report->selection.only_active)
        draw_tag(&pen, STYLE_PLAIN, "active only");
    if (screen->place.filter[0]) {
        snprintf(text, sizeof(text), "filter: %s", screen->place.filter);
        draw_tag(&pen, STYLE_ALARM, text);
    }
    if (screen->focus_pid)
        draw_tag(&pen, STYLE_PLAIN, screen->focus_name);
}

static void draw_summary(const struct io_report *report, int y)
{
    static const enum style styles[SUMMARY_LINE_COUNT] = {STYLE_LOGICAL, STYLE_DISK, STYLE_STRONG};
    int width = cell_width(report, COLUMN_READ_BYTES) + 2;

    for (int line = 0; line < SUMMARY_LINE_COUNT; line++) {
        struct out notes = OUT_MEMORY;
        struct summary summary = summary_of(report, line, &notes);
        struct pen pen = pen_on_line(y + line, STYLE_PLAIN);

        pen_field(&pen, styles[line], summary.label, -9);
        pen_text(&pen, STYLE_FAINT, "read");
        pen_field(&pen, styles[line], summary.read.text, width);
        pen_text(&pen, STYLE_FAINT, "  write");
        pen_field(&pen, styles[line], summary.write.text, width);
        pen.x += 2;
        pen_text(&pen, STYLE_PLAIN, out_string(&notes));
        out_free(&notes);
    }
}

/* Losses stay on the screen for good, since the totals include them. */
static void draw_notice(const struct screen *screen, int y)
{
    const struct io_report *report = &screen->report;
    struct pen pen = pen_on_line(y, STYLE_PLAIN);
    struct out text = OUT_MEMORY;

    losses_describe(&report->accounts->total.losses, &text);
    if (screen->hint) {
        pen_text(&pen, STYLE_STRONG, screen->hint);
    } else if (text.size_bytes) {
        pen_text(&pen, STYLE_ALARM, out_string(&text));
    } else if (report->view->kind == BY_CGROUP && screen->cgroup_fault) {
        pen_text(&pen, STYLE_ALARM, screen->cgroup_fault);
    } else if (report->accounts->notice) {
        pen_text(&pen, STYLE_ALARM, report->accounts->notice);
    } else if (report->view->folded_rows &&
               view_lists(report->view, &report->view->other, report->selection.is_total)) {
        out_printf(&text, "The (other) row holds %" PRIu64 " small rows that are gone.",
                   report->view->folded_rows);
        pen_text(&pen, STYLE_PLAIN, out_string(&text));
    } else if (report->selection.has_lifetime && view_has_tasks(report->view->kind)) {
        pen_text(&pen, STYLE_FAINT,
                 "LIFE starts from /proc/PID/io, which includes reaped children.");
    }
    out_free(&text);
}

static void draw_figure(const struct io_report *report, struct pen *pen, const char *label,
                        enum column_id id, uint64_t value)
{
    pen_text(pen, STYLE_FAINT, label);
    if (report_knows(report, id, report->view->kind))
        pen_text(pen, style_of_figure(id, value),
                 cell_of_value(report, columns[id].unit, value, "/s").text);
    else
        pen_text(pen, STYLE_FAINT, "-");
}

static void draw_logical_detail(const struct io_report *report, const struct tally *tally, int y)
{
    struct pen pen = pen_on_line(y, STYLE_PLAIN);

    pen_field(&pen, STYLE_LOGICAL, "Logical", -9);
    draw_figure(report, &pen, "calls ", COLUMN_READS,
                tally_calls(tally, IO_READ) + tally_calls(tally, IO_WRITE));
    for (int type = 0; type < IO_TYPE_COUNT; type++) {
        if (!tally_type_bytes(tally, type))
            continue;
        pen.x += 2;
        pen_text(&pen, STYLE_PLAIN, io_type_names[type]);
        for (int direction = IO_READ; direction <= IO_WRITE; direction += IO_WRITE) {
            uint64_t size_bytes = tally->counts.of[COUNT_BYTES(type, direction)];

            if (size_bytes)
                draw_figure(report, &pen, direction == IO_READ ? " r " : " w ", COLUMN_READ_BYTES,
                            size_bytes);
        }
    }
}

static void draw_disk_detail(const struct io_report *report, const struct tally *tally, int y)
{
    static const struct {
        int line;
        const char *label;
        enum column_id id;
    } items[] = {
        {0, "requests r ", COLUMN_DISK_READS}, {0, " w ", COLUMN_DISK_WRITES},
        {0, "  latency ", COLUMN_LATENCY},     {0, "  p99 ", COLUMN_P99},
        {0, "  wait ", COLUMN_WAIT},           {1, "syncs ", COLUMN_SYNCS},
        {1, "  taking ", COLUMN_SYNC_LATENCY}, {1, "  cancelled ", COLUMN_CANCELLED},
        {1, "  major faults ", COLUMN_FAULTS},
    };
    struct pen pens[] = {pen_on_line(y, STYLE_PLAIN), pen_on_line(y + 1, STYLE_PLAIN)};
    bool has_requests = report_has_column(report, COLUMN_DISK_READS);

    pen_field(&pens[0], STYLE_DISK, "Disk", -9);
    pens[1].x = pens[0].x;
    for (size_t i = 0; i < ARRAY_LEN(items); i++)
        if (report_has_column(report, items[i].id))
            draw_figure(report, &pens[has_requests ? items[i].line : 0], items[i].label,
                        items[i].id, column_of_tally(items[i].id, tally));
}

static void draw_details(struct screen *screen, int y)
{
    struct io_report *report = &screen->report;
    const struct io_row *row = screen_selected_row(screen);
    struct pen pen = pen_on_line(y, STYLE_PLAIN);
    const char *rule = glyph("─", "-");
    char text[96];

    if (row) {
        const struct tally *tally = row_tally(row, report->selection.is_total);

        snprintf(text, sizeof(text), " %zu of %zu", screen->place.cursor + 1, report->count);
        pen_right(&pen, STYLE_FAINT, text);
        if (row->process) {
            snprintf(text, sizeof(text), "%" PRIu32 " %s%s  ", row->tid, report_user(report, row),
                     row->is_gone ? " (exited)" : "");
            pen_text(&pen, STYLE_PLAIN, text);
        }
        (report->view->kind == BY_FILE ? pen_tail : pen_text)(&pen, STYLE_STRONG,
                                                              report_label(report, row));
        pen.x++;
        draw_logical_detail(report, tally, y + 1);
        draw_disk_detail(report, tally, y + 2);
    }
    while (pen.x < pen.end)
        pen_text(&pen, STYLE_FAINT, rule);
}

static void draw_keys(const struct screen *screen, int y)
{
    bool is_live = !screen->playback;
    const char *const keys[][2] = {
        {"q", "quit"},
        {"?", "help"},
        {is_live ? NULL : "t T", "later, earlier"},
        {is_live ? NULL : "+ -", "interval"},
        {is_live ? NULL : "w", "whole"},
        {!is_live            ? NULL
         : screen->focus_pid ? "Esc"
                             : "Enter",
         screen->focus_pid ? "back" : "files"},
        {glyph("←→", "<>"), "sort"},
        {"v", "view"},
        {"o", screen->place.selection.only_active ? "all" : "active"},
        {"a", screen->place.selection.is_total ? "rates" : "totals"},
        {"/", "filter"},
        {is_live ? "Space" : NULL, screen->is_paused ? "resume" : "pause"},
        {is_live ? "p" : NULL, screen->place.kind == BY_PROCESS ? "threads" : "processes"},
        {is_live ? "f" : NULL, "all files"},
        {"r", "reverse"},
    };
    struct pen pen = pen_on_line(y, STYLE_PLAIN);

    if (screen->edits_filter) {
        pen_right(&pen, STYLE_FAINT, " Enter keeps it, Esc clears it");
        pen_text(&pen, STYLE_STRONG, "Filter: ");
        pen_text(&pen, STYLE_PLAIN, screen->place.filter);
        pen_text(&pen, STYLE_BAR, " ");
        return;
    }
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (!keys[i][0])
            continue;
        if (pen.x + text_width(keys[i][0]) + 1 + text_width(keys[i][1]) > pen.end)
            break;
        pen_text(&pen, STYLE_STRONG, keys[i][0]);
        pen.x++;
        pen_text(&pen, STYLE_FAINT, keys[i][1]);
        pen.x += 2;
    }
}

static void draw_help(bool is_live)
{
    const char *const lines[][2] = {
        {"Left, Right", "sort by another column, hidden ones too; r reverses"},
        {"Up, Down", "choose a row; also PgUp, PgDn, Home and End"},
        {is_live ? "Enter" : "t, T", is_live ? "follow the chosen process's files; Esc goes back"
                                             : "a later or an earlier interval"},
        {"v, V", is_live ? "by process, thread, command, user, cgroup, file or device"
                         : "by process, command, user, cgroup or device"},
        {is_live ? "p, f" : "+, -", is_live ? "threads or processes; the files of every process"
                                            : "a longer or a shorter interval"},
        {"o", "only the rows that did I/O"},
        {"a", is_live ? "totals since the start, or rates" : "the interval's totals, or rates"},
        {"c", "command lines with the program's directory"},
        {"/", "filter by name, user or PID"},
        {is_live ? "Space" : "w", is_live ? "pause the screen; the counting goes on"
                                          : "the whole stretch that was asked for"},
        {"q", "quit"},
        {"", ""},
        {"READ, WRITE", "bytes that programs moved: files, sockets, pipes and the rest"},
        {"KIND", "where most of that went; + if over a tenth went elsewhere"},
        {"DISK-R", "fetched from a disk: the rest of a file read was cached"},
        {"DISK-W", "dirtied in the page cache, or written directly"},
        {"WAIT", "time asleep waiting for I/O, summed over threads"},
        {is_live ? "HISTORY" : "-",
         is_live ? "all of those bytes over the last intervals" : "was not recorded"},
        {"Devices", "what the disks really did, journal and writeback included"},
        {glyph("†", "*"), "has exited"},
    };
    struct pen pen = pen_on_line(0, STYLE_BAR);

    pen_right(&pen, STYLE_BAR, "any key closes this ");
    pen_text(&pen, STYLE_BAR, " iotop-bpf help");
    for (size_t i = 0; i < ARRAY_LEN(lines); i++) {
        pen = pen_on_line((int)i + 2, STYLE_PLAIN);
        pen.x++;
        pen_field(&pen, STYLE_STRONG, lines[i][0], -14);
        pen_text(&pen, STYLE_PLAIN, lines[i][1]);
    }
}

static void draw_empty(const struct screen *screen, int y)
{
    struct pen pen = pen_on_line(y, STYLE_PLAIN);

    pen.x += 2;
    if (screen->place.filter[0])
        pen_text(&pen, STYLE_FAINT, "No row matches the filter. Esc clears it.");
    else if (view_has_tasks(screen->place.kind) || screen->playback)
        pen_text(&pen, STYLE_FAINT, "No I/O in this interval.");
    else
        pen_text(&pen, STYLE_FAINT,
                 "No I/O yet. Files and devices are counted while they are shown.");
}

void draw_screen(struct screen *screen, int height)
{
    int table_y = height >= HEIGHT_FOR_SUMMARY ? SUMMARY_LINE_COUNT + 2 : 1;
    int table_end = height - 1 - (height >= HEIGHT_FOR_DETAILS ? DETAIL_LINES : 0);

    if (screen->shows_help) {
        draw_help(!screen->playback);
        return;
    }
    screen->page_rows = table_end - table_y > 1 ? (size_t)(table_end - table_y - 1) : 1;
    draw_title(screen);
    if (height >= HEIGHT_FOR_SUMMARY) {
        draw_summary(&screen->report, 1);
        draw_notice(screen, table_y - 1);
    }
    draw_table(screen, table_y);
    if (!screen->report.count)
        draw_empty(screen, table_y + 1);
    if (height >= HEIGHT_FOR_DETAILS)
        draw_details(screen, table_end);
    if (height > table_y + 2)
        draw_keys(screen, height - 1);
}
