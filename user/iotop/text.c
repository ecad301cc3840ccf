#include "iotop/formats.h"

#include "core/datetime.h"
#include "core/escape.h"
#include "iotop/cells.h"

#define RATE_SUFFIX "/s"

struct text_page {
    struct out *out;
    struct io_report *report;
    char stamp[DATETIME_TEXT_BYTES]; /* empty, or the time and a blank */
};

static bool is_shown(const struct io_report *report, enum column_id id)
{
    return report_has_column(report, id) && id != COLUMN_IO && id != COLUMN_NAME &&
           (columns[id].flags & IN_TEXT || id == report->selection.sort);
}

/* Negative for a column that is aligned to the left, as printf takes it. */
static int width_of(const struct io_report *report, enum column_id id)
{
    enum unit unit = columns[id].unit;
    int width = cell_width(report, id);

    if (!report->selection.is_total && (unit == UNIT_BYTES || unit == UNIT_COUNT))
        width += (int)strlen(RATE_SUFFIX);
    return unit == UNIT_USER || unit == UNIT_KIND ? -width : width;
}

static void write_summary(struct text_page *page)
{
    struct out notes = OUT_MEMORY;

    if (page->report->accounts->is_recorded)
        out_printf(page->out, "%sRecorded %s\n", page->stamp,
                   period_text_of(page->report->period).text);
    for (int line = 0; line < SUMMARY_LINE_COUNT; line++) {
        notes.size_bytes = 0;

        struct summary summary = summary_of(page->report, line, &notes);
        out_printf(page->out, "%s%-8s read %8s  write %8s%s", page->stamp, summary.label,
                   summary.read.text, summary.write.text, notes.size_bytes ? "  " : "");
        escape_text(page->out, notes.data, notes.size_bytes);
        out_char(page->out, '\n');
    }
    notes.size_bytes = 0;
    losses_describe(&page->report->period->losses, &notes);
    if (notes.size_bytes)
        out_printf(page->out, "%sLost     %s\n", page->stamp, out_string(&notes));
    out_free(&notes);
}

static void write_titles(struct text_page *page)
{
    const struct io_report *report = page->report;

    if (page->stamp[0])
        out_printf(page->out, "%-*s", (int)strlen(page->stamp), "TIME");
    for (int id = 0; id < COLUMN_COUNT; id++)
        if (is_shown(report, id))
            out_printf(page->out, "%*s ", width_of(report, id), columns[id].title);
    out_printf(page->out, "%s\n", column_title(COLUMN_NAME, report->view->kind));
}

static void write_user(struct text_page *page, const struct io_row *row)
{
    const char *user = row->is_other ? "-" : report_user(page->report, row);
    size_t width = (size_t)cell_width(page->report, COLUMN_USER);

    escape_text(page->out, user, strlen(user));
    out_repeat(page->out, ' ', width + 1 - min_u64(strlen(user), width));
}

static void write_row(struct text_page *page, const struct io_row *row)
{
    struct io_report *report = page->report;

    out_str(page->out, page->stamp);
    for (int id = 0; id < COLUMN_COUNT; id++) {
        if (!is_shown(report, id))
            continue;
        if (id == COLUMN_USER)
            write_user(page, row);
        else
            out_printf(page->out, "%*s ", width_of(report, id),
                       cell_of_row(report, id, row, RATE_SUFFIX).text);
    }

    const char *label = report_label(report, row);
    escape_text(page->out, label, strlen(label));
    out_str(page->out, report_row_has_exited(report, row) && !row->is_other ? " (exited)\n" : "\n");
}

void write_text(struct out *out, struct io_report *report, const struct text_style *style)
{
    struct text_page page = {.out = out, .report = report};

    if (style->has_timestamps)
        *put_time_of_day(page.stamp, &(struct datetime){0}, report->period->end_unix_ns, 0) = ' ';
    if (style->has_summary)
        write_summary(&page);
    if (style->has_titles)
        write_titles(&page);
    for (size_t i = 0; i < report->count; i++)
        write_row(&page, report->entries[i].row);
}
