#include "iotop/cells.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "core/digits.h"
#include "core/units.h"

/* A type with less than this share of the bytes is not the whole story. */
#define CLEAR_MAJORITY 0.9
#define MOST_DEVICES_NAMED 6

PRINTF_LIKE(1, 2) static struct cell cell_printf(const char *format, ...)
{
    struct cell cell;
    va_list args;

    va_start(args, format);
    vsnprintf(cell.text, sizeof(cell.text), format, args);
    va_end(args);
    return cell;
}

/* At most five characters, and never "0" for something. */
static struct cell scaled(double value, double step, const char *const *prefixes,
                          const char *suffix)
{
    int power = 0;

    for (; value >= 999.5 && power < 6; power++)
        value /= step;
    if (!power && value > 0 && value < 0.1)
        value = 0.1;

    bool is_whole = value >= 99.95 || (!power && (value >= 9.95 || value == (double)(int)value));
    return cell_printf("%.*f%s%s", is_whole ? 0 : 1, value, prefixes[power], suffix);
}

static struct cell duration_cell(uint64_t duration_ns)
{
    struct cell cell;

    if (!duration_ns)
        return cell_printf("-");
    format_duration(cell.text, duration_ns);

    char *blank = strchr(cell.text, ' ');
    memmove(blank, blank + 1, strlen(blank));
    return cell;
}

struct cell cell_of_value(const struct io_report *report, enum unit unit, uint64_t value,
                          const char *suffix)
{
    static const char *const sizes[] = {"B", "K", "M", "G", "T", "P", "E"};
    static const char *const counts[] = {"", "k", "M", "G", "T", "P", "E"};
    bool is_rate = !report->selection.is_total && unit != UNIT_SIZE;
    double seconds = (double)max_u64(report->period->duration_ns, 1) / (double)NS_PER_SEC;
    double amount = is_rate ? (double)value / seconds : (double)value;

    if (!is_rate)
        suffix = "";
    switch (unit) {
    case UNIT_BYTES:
    case UNIT_SIZE:
        if (report->selection.in_kilobytes)
            return cell_printf("%.2fK%s", amount / 1024, suffix);
        return scaled(amount, 1024, sizes, suffix);
    case UNIT_COUNT:
        return scaled(amount, 1000, counts, suffix);
    case UNIT_SHARE:
        if (!is_rate)
            return duration_cell(value);
        amount *= 100.0 / (double)NS_PER_SEC;
        return cell_printf("%.*f%%", value && amount < 9.95, value && amount < 0.1 ? 0.1 : amount);
    case UNIT_DURATION:
        return duration_cell(value);
    default:
        return value ? cell_printf("%" PRIu64, value) : cell_printf("-");
    }
}

static uint64_t logical_bytes(const struct tally *tally)
{
    return tally_bytes(tally, IO_READ) + tally_bytes(tally, IO_WRITE);
}

struct cell cell_of_row(const struct io_report *report, enum column_id id, const struct io_row *row,
                        const char *suffix)
{
    static const char *const kinds[] = {"file", "sock", "pipe", "tty", "other"};
    const struct tally *tally = row_tally(row, report->selection.is_total);
    uint64_t value = column_of_row(id, row, report->selection.is_total);

    if (!report_knows(report, id, report->view->kind))
        return cell_printf("-");
    if (id != COLUMN_KIND)
        return cell_of_value(report, columns[id].unit, value, suffix);
    if (value >= IO_TYPE_COUNT)
        return cell_printf("-");

    bool is_mixed = (double)tally_type_bytes(tally, (enum io_type)value) <
                    CLEAR_MAJORITY * (double)logical_bytes(tally);
    return cell_printf("%s%s", kinds[value], is_mixed ? "+" : "");
}

int cell_width(const struct io_report *report, enum column_id id)
{
    static const unsigned char widths[UNIT_NAME + 1] = {
        [UNIT_BYTES] = 6,    [UNIT_SIZE] = 6,  [UNIT_COUNT] = 5, [UNIT_NUMBER] = 7,
        [UNIT_DURATION] = 7, [UNIT_SHARE] = 5, [UNIT_KIND] = 6,  [UNIT_USER] = 8,
    };
    enum unit unit = columns[id].unit;
    size_t width = widths[unit];

    if ((unit == UNIT_BYTES || unit == UNIT_SIZE) && report->selection.in_kilobytes)
        width = 12;
    if (unit == UNIT_SHARE && report->selection.is_total)
        width = widths[UNIT_DURATION];
    return (int)max_u64(width, strlen(columns[id].title));
}

static void start_note(struct out *notes, size_t start)
{
    if (notes->size_bytes > start)
        out_str(notes, ", ");
}

static void note_types(const struct tally *sum, struct out *notes)
{
    size_t start = notes->size_bytes;

    for (int type = 0; type < IO_TYPE_COUNT; type++) {
        double percent =
            100.0 * (double)tally_type_bytes(sum, type) / (double)max_u64(logical_bytes(sum), 1);

        if (percent < 0.5)
            continue;
        start_note(notes, start);
        out_printf(notes, "%s %.0f%%", io_type_names[type], percent);
    }
}

static void note_disk(const struct io_report *report, struct out *notes)
{
    static const struct {
        const char *label;
        enum column_id id;
    } items[] = {
        {"latency", COLUMN_LATENCY},
        {"p99", COLUMN_P99},
        {"cancelled", COLUMN_CANCELLED},
        {"syncs", COLUMN_SYNCS},
    };
    size_t start = notes->size_bytes;

    for (size_t i = 0; i < ARRAY_LEN(items); i++) {
        uint64_t value = column_of_tally(items[i].id, report->sum);

        if (!value)
            continue;
        start_note(notes, start);
        out_printf(notes, "%s %s", items[i].label,
                   cell_of_value(report, columns[items[i].id].unit, value, "/s").text);
    }
}

static uint64_t busy_ns(const struct io_report *report, const struct device *device)
{
    return device_counts(device, report->selection.is_total)->of[DEVICE_BUSY_NS];
}

static bool comes_before(const struct io_report *report, const struct device *a,
                         const struct device *b)
{
    return busy_ns(report, a) != busy_ns(report, b) ? busy_ns(report, a) > busy_ns(report, b)
                                                    : a < b;
}

/* The busiest device after `last`, which may be NULL. */
static const struct device *next_device(const struct io_report *report, const struct device *last)
{
    const struct devices *devices = &report->accounts->devices;
    const struct device *next = NULL;

    for (size_t i = 0; i < devices->count; i++) {
        const struct device *device = &devices->list[i];

        if (device_is_listed(device, report->selection.is_total) &&
            (!last || comes_before(report, last, device)) &&
            (!next || comes_before(report, device, next)))
            next = device;
    }
    return next;
}

static void note_devices(const struct io_report *report, struct out *notes)
{
    const struct device *device = NULL;
    size_t start = notes->size_bytes;
    uint64_t duration_ns = max_u64(report->period->duration_ns, 1);

    for (int i = 0; i < MOST_DEVICES_NAMED && (device = next_device(report, device)); i++) {
        start_note(notes, start);
        out_printf(notes, "%s %.0f%% busy", device->name,
                   100.0 * (double)min_u64(busy_ns(report, device), duration_ns) /
                       (double)duration_ns);
    }
}

struct period_text period_text_of(const struct period *period)
{
    struct datetime calendar = {0};
    struct period_text stretch;
    char *end = put_str(put_date_time(stretch.text, &calendar, period->start_unix_ns, 0), " to ");
    int64_t end_ns = period->end_unix_ns + (int64_t)NS_PER_SEC - 1;

    *put_date_time(end, &calendar, end_ns, 0) = '\0';
    if (!strncmp(stretch.text, end, strlen("2019-10-16")))
        *put_time_of_day(end, &calendar, end_ns, 0) = '\0';
    return stretch;
}

struct summary summary_of(const struct io_report *report, enum summary_line line, struct out *notes)
{
    static const char *const labels[SUMMARY_LINE_COUNT] = {"Logical", "Disk", "Devices"};
    uint64_t read_bytes, write_bytes;

    if (line == SUMMARY_LOGICAL && report->accounts->is_recorded) {
        out_str(notes, "not recorded");
        return (struct summary){labels[line], cell_printf("-"), cell_printf("-")};
    }
    if (line == SUMMARY_LOGICAL) {
        read_bytes = tally_bytes(report->sum, IO_READ);
        write_bytes = tally_bytes(report->sum, IO_WRITE);
        note_types(report->sum, notes);
    } else if (line == SUMMARY_DISK) {
        read_bytes = report->sum->counts.of[COUNT_DISK_READ_BYTES];
        write_bytes = report->sum->counts.of[COUNT_DISK_WRITE_BYTES];
        note_disk(report, notes);
    } else {
        struct device_counts sum =
            devices_sum(&report->accounts->devices, report->selection.is_total);

        read_bytes = sum.of[DEVICE_READ_BYTES];
        write_bytes = sum.of[DEVICE_WRITE_BYTES];
        note_devices(report, notes);
    }
    return (struct summary){labels[line], cell_of_value(report, UNIT_BYTES, read_bytes, "/s"),
                            cell_of_value(report, UNIT_BYTES, write_bytes, "/s")};
}
