/* Figures as people read them, each one word. Batch text and the screen share them. */
#pragma once

#include "core/datetime.h"
#include "iotop/report.h"

struct cell {
    char text[40];
};

/* A count or a size becomes a rate unless the report holds totals. `suffix` follows only a rate. */
struct cell cell_of_value(const struct io_report *report, enum unit unit, uint64_t value,
                          const char *suffix);
/* For any column but the user, the history and the name. */
struct cell cell_of_row(const struct io_report *report, enum column_id id, const struct io_row *row,
                        const char *suffix);
/* The room that a column's cells take, without a suffix. */
int cell_width(const struct io_report *report, enum column_id id);

struct period_text {
    char text[2 * DATETIME_TEXT_BYTES];
};

/* From when to when, for a period of a recording. */
struct period_text period_text_of(const struct period *period);

enum summary_line {
    SUMMARY_LOGICAL,
    SUMMARY_DISK,
    SUMMARY_DEVICES,
    SUMMARY_LINE_COUNT,
};

struct summary {
    const char *label;
    struct cell read, write;
};

/* A line of the header. What else there is to say is appended to `notes`. */
struct summary summary_of(const struct io_report *report, enum summary_line line,
                          struct out *notes);
