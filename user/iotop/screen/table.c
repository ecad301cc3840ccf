/* The rows, in as many columns as fit. */
#include "iotop/screen/table.h"

#include "core/cgroup.h"
#include "core/digits.h"
#include "iotop/cells.h"

#define NAME_WIDTH 20
#define PATH_WIDTH 30
#define WIDE_SCREEN 140
#define SHORT_HISTORY_TICKS 8
#define LAST_RANK 16
#define SHORT_NUMBER 99999

struct layout {
    int widths[COLUMN_COUNT]; /* 0 for a column that is left out */
};

static bool aligns_left(enum column_id id)
{
    return id == COLUMN_USER || id == COLUMN_KIND || id == COLUMN_IO || id == COLUMN_NAME;
}

static int width_of(const struct io_report *report, enum column_id id, int screen_width)
{
    if (id == COLUMN_IO)
        return screen_width >= WIDE_SCREEN ? HISTORY_TICKS : SHORT_HISTORY_TICKS;
    if (columns[id].unit != UNIT_NUMBER)
        return cell_width(report, id);

    /* Every column saved goes to the command line, and most machines' PIDs are short. */
    uint64_t most = SHORT_NUMBER;
    for (size_t i = 0; i < report->count; i++)
        most = max_u64(most, column_of_row(id, report->entries[i].row, report->selection.is_total));
    return (int)count_digits(most);
}

/* A recording is shown an interval at a time, with no history. What it lacks makes room first. */
static int rank_of(const struct io_report *report, enum column_id id)
{
    if (id == COLUMN_IO && report->accounts->is_recorded)
        return LAST_RANK + 1;
    if (report_knows(report, id, report->view->kind))
        return columns[id].rank;
    return columns[id].rank ? LAST_RANK : 0;
}

/* Columns come in by rank while the names keep their room. The sorted one comes first of all. */
static struct layout lay_out(const struct io_report *report, int screen_width)
{
    enum column_id sort = report->selection.sort;
    int name_width = report->view->kind == BY_FILE ? PATH_WIDTH : NAME_WIDTH;
    /* The names get a third of whatever is beyond 80 columns, and there is the exit mark. */
    int room = screen_width - name_width - (screen_width > 80 ? (screen_width - 80) / 3 : 0) - 1;
    struct layout layout = {0};

    if (sort != COLUMN_NAME && sort != COLUMN_IO) {
        layout.widths[sort] = width_of(report, sort, screen_width);
        room -= layout.widths[sort] + 1;
    }
    for (int rank = 0; rank <= LAST_RANK; rank++) {
        struct layout wider = layout;

        for (int id = 0; id < COLUMN_NAME; id++) {
            if (rank_of(report, id) != rank || wider.widths[id] || !report_has_column(report, id))
                continue;
            wider.widths[id] = width_of(report, id, screen_width);
            room -= wider.widths[id] + 1;
        }
        if (room < 0 && rank)
            break;
        layout = wider;
    }
    return layout;
}

/* The arrow takes the gap after the title, so that no column moves when the order does. */
static void draw_titles(const struct io_report *report, const struct layout *layout, int y)
{
    const struct row_selection *selection = &report->selection;
    bool ascends = column_ascends(selection->sort) != selection->is_reversed;
    const char *arrow = ascends ? glyph("▲", "^") : glyph("▼", "v");
    struct pen pen = pen_on_line(y, STYLE_BAR);

    for (int id = 0; id < COLUMN_COUNT; id++) {
        bool is_sorted = id == (int)selection->sort;
        enum style style = is_sorted ? STYLE_SORTED : STYLE_BAR;
        const char *title = column_title(id, report->view->kind);
        int next_x = pen.x + layout->widths[id] + 1;

        if (id == COLUMN_NAME)
            pen.x++;
        else if (!layout->widths[id])
            continue;
        pen_field(&pen, style, title, aligns_left(id) ? text_width(title) : layout->widths[id]);
        if (is_sorted)
            pen_text(&pen, style, arrow);
        pen.x = next_x;
    }
}

/* Each row is scaled to its own peak, with the latest interval on the right. */
static void draw_history(struct pen *pen, enum style style, const struct io_row *row, int ticks)
{
    /* No full block, which would run into the row above. */
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇"};
    static const char *const marks[] = {"_", ".", "-", ":", "=", "+", "#"};
    float peak = 0;

    for (int i = 0; i < ticks; i++)
        peak = row->history[i] > peak ? row->history[i] : peak;
    for (int i = ticks - 1; i >= 0; i--) {
        int level = row->history[i] > 0 ? (int)(row->history[i] / peak * 6.49F) : -1;

        pen_text(pen, style, level < 0 ? " " : glyph(bars[level], marks[level]));
    }
}

enum style style_of_figure(enum column_id id, uint64_t value)
{
    if (id == COLUMN_KIND)
        return value < IO_TYPE_COUNT ? STYLE_LOGICAL : STYLE_FAINT;
    if (!value)
        return STYLE_FAINT;
    if (id >= COLUMN_READ_BYTES && id <= COLUMN_OTHER)
        return STYLE_LOGICAL;
    return id >= COLUMN_DISK_READ_BYTES && id <= COLUMN_WAIT ? STYLE_DISK : STYLE_PLAIN;
}

static void draw_cell(const struct io_report *report, struct pen *pen, const struct io_row *row,
                      enum column_id id, int width, bool is_selected)
{
    uint64_t value = column_of_row(id, row, report->selection.is_total);

    if (id == COLUMN_IO) {
        draw_history(pen, is_selected ? STYLE_SELECTED : STYLE_GRAPH, row, width);
    } else if (id == COLUMN_USER) {
        pen_field(pen, is_selected ? STYLE_SELECTED : STYLE_PLAIN, report_user(report, row),
                  -width);
    } else if (!report_knows(report, id, report->view->kind)) {
        pen_field(pen, is_selected ? STYLE_SELECTED : STYLE_FAINT, "-",
                  aligns_left(id) ? -width : width);
    } else {
        enum style style = style_of_figure(id, value);

        pen_field(pen, is_selected ? STYLE_SELECTED : style,
                  style == STYLE_FAINT ? glyph("·", ".") : cell_of_row(report, id, row, "").text,
                  aligns_left(id) ? -width : width);
    }
    pen->x++;
}

static void draw_row(struct io_report *report, const struct layout *layout,
                     const struct io_row *row, int y, bool is_selected)
{
    struct pen pen = pen_on_line(y, is_selected ? STYLE_SELECTED : STYLE_PLAIN);
    bool has_exited = report_row_has_exited(report, row) && !row->is_other;
    enum style style = is_selected ? STYLE_SELECTED : has_exited ? STYLE_FAINT : STYLE_PLAIN;

    for (int id = 0; id < COLUMN_NAME; id++)
        if (layout->widths[id])
            draw_cell(report, &pen, row, id, layout->widths[id], is_selected);
    pen_field(&pen, is_selected ? style : STYLE_ALARM, has_exited ? glyph("†", "*") : "", 1);
    if (report->view->kind == BY_CGROUP)
        pen_tail(&pen, style,
                 cgroup_label(report_label(report, row), (char[CGROUP_LABEL_BYTES]){0}));
    else if (report->view->kind == BY_FILE)
        pen_tail(&pen, style, report_label(report, row));
    else
        pen_text(&pen, style, report_label(report, row));
}

void draw_table(struct screen *screen, int y)
{
    struct io_report *report = &screen->report;
    struct place *place = &screen->place;
    struct layout layout = lay_out(report, pen_on_line(y, STYLE_PLAIN).end);
    size_t page_rows = screen->page_rows;

    place->top = min_u64(place->top, report->count - min_u64(report->count, page_rows));
    place->top = min_u64(place->top, place->cursor);
    if (place->cursor >= place->top + page_rows)
        place->top = place->cursor + 1 - page_rows;
    draw_titles(report, &layout, y);
    for (size_t i = place->top; i < report->count && i < place->top + page_rows; i++)
        draw_row(report, &layout, report->entries[i].row, ++y, i == place->cursor);
}
