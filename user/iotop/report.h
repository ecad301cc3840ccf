/* One view's rows, chosen and sorted, with all that a format needs beside them. */
#pragma once

#include "iotop/accounts.h"

struct report_entry {
    struct io_row *row;
    uint64_t value, weight;
    const char *text; /* for a column that sorts as text */
};

/* Start it as zeroes, and build it as often as needed. It is stale once the ledger changes. */
struct io_report {
    const struct accounts *accounts;
    const struct view *view;
    struct row_selection selection;
    const struct period *period;
    const struct tally *sum;
    struct report_entry *entries;
    size_t count, capacity;
    struct out scratch;
};

/* Returns 0 or -ENOMEM. */
int report_build(struct io_report *report, const struct accounts *accounts, enum view_kind kind,
                 const struct row_selection *selection);
void report_release(struct io_report *report);

bool report_has_column(const struct io_report *report, enum column_id id);
/* False if a recording lacks the column, for rows of this kind. Sums are of BY_PROCESS. */
bool report_knows(const struct io_report *report, enum column_id id, enum view_kind kind);
bool report_row_has_exited(const struct io_report *report, const struct io_row *row);
const char *report_user(const struct io_report *report, const struct io_row *row);
/* The command line as it is now; empty if there is none. */
const char *report_cmdline(const struct io_report *report, const struct io_row *row);
/* What people call the row. It is not escaped, and lasts until the next call. */
const char *report_label(struct io_report *report, const struct io_row *row);
