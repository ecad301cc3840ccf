#include "iotop/report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/array.h"

bool report_has_column(const struct io_report *report, enum column_id id)
{
    return column_applies(id, report->view->kind, report->selection.has_lifetime);
}

bool report_knows(const struct io_report *report, enum column_id id, enum view_kind kind)
{
    return !report->accounts->is_recorded || column_is_recorded(id, kind);
}

bool report_row_has_exited(const struct io_report *report, const struct io_row *row)
{
    /* In a recording, a process that takes another name goes too. */
    return row->is_gone && view_has_tasks(report->view->kind) &&
           (!report->accounts->is_recorded || row->has_ended);
}

const char *report_user(const struct io_report *report, const struct io_row *row)
{
    return row->is_other ? "" : names_user(report->accounts->names, row->uid);
}

const char *report_cmdline(const struct io_report *report, const struct io_row *row)
{
    if (!row->process)
        return "";
    title_refresh(row->process, report->view->tick - 1);
    return row->process->cmdline ? row->process->cmdline : "";
}

/* It lasts for as long as the report does. */
static const char *name_of(const struct io_report *report, const struct io_row *row)
{
    if (row->is_other)
        return "(other)";
    if (!row->process)
        return row->name ? row->name : "";
    if (!*report_cmdline(report, row))
        return row->process->comm;
    return report->selection.has_full_titles ? row->process->cmdline
                                             : process_short_title(row->process);
}

const char *report_label(struct io_report *report, const struct io_row *row)
{
    const char *name = name_of(report, row);
    struct out *label = &report->scratch;

    label->size_bytes = 0;
    if (row->process && row->tid != row->pid && strcmp(row->comm, row->process->comm) != 0)
        out_printf(label, "{%s} ", row->comm);
    out_printf(label, row->process && !row->process->cmdline ? "[%s]" : "%s", name);
    return out_string(label);
}

static bool matches(struct io_report *report, const struct io_row *row)
{
    const char *filter = report->selection.filter;
    char ids[32];

    if (!filter || !*filter || strcasestr(report_label(report, row), filter))
        return true;
    if (!row->process)
        return false;
    snprintf(ids, sizeof(ids), "%" PRIu32 "\n%" PRIu32, row->pid, row->tid);
    return strstr(ids, filter) || strcasestr(report_user(report, row), filter) ||
           strcasestr(row->comm, filter);
}

static void consider(struct io_report *report, struct io_row *row)
{
    const struct row_selection *selection = &report->selection;
    const struct tally *tally = row_tally(row, selection->is_total);

    if (!view_lists(report->view, row, selection->is_total) ||
        (selection->only_active && !tally_is_active(tally)) || !matches(report, row))
        return;
    report->entries[report->count++] = (struct report_entry){
        .row = row,
        .value = column_of_row(selection->sort, row, selection->is_total),
        .weight = tally_weight(tally),
        .text = selection->sort == COLUMN_NAME   ? name_of(report, row)
                : selection->sort == COLUMN_USER ? report_user(report, row)
                                                 : NULL,
    };
}

/* Ties go to the row that is busier now, then to the one that was, so idle rows keep their place.
 */
static int compare_entries(const void *left, const void *right, void *context)
{
    const struct report_entry *a = left, *b = right;
    const struct row_selection *selection = context;
    int order = a->text ? strcmp(a->text, b->text) : compare_u64(a->value, b->value);

    if (order)
        return (order > 0) == (column_ascends(selection->sort) != selection->is_reversed) ? 1 : -1;
    order = compare_u64(b->weight, a->weight);
    if (!order)
        order = compare_u64(tally_weight(&b->row->total), tally_weight(&a->row->total));
    for (size_t i = 0; !order && i < ARRAY_LEN(a->row->key.words); i++)
        order = compare_u64(a->row->key.words[i], b->row->key.words[i]);
    return order;
}

int report_build(struct io_report *report, const struct accounts *accounts, enum view_kind kind,
                 const struct row_selection *selection)
{
    struct view *view = ledger_view(accounts->ledger, kind);

    if (!report->view)
        report->scratch = OUT_MEMORY;
    report->accounts = accounts;
    report->view = view;
    report->selection = *selection;
    report->period = selection->is_total ? &accounts->total : &accounts->interval;
    report->sum = ledger_sum(accounts->ledger, selection->is_total);
    report->count = 0;
    if (ARRAY_RESERVE(report->entries, report->capacity, table_count(view->rows) + 1))
        return -ENOMEM;
    for (struct table_cursor at = {0}; table_next(view->rows, &at);)
        consider(report, *(struct io_row **)at.value);
    consider(report, &view->other);
    qsort_r(report->entries, report->count, sizeof(*report->entries), compare_entries,
            &report->selection);
    if (selection->max_rows)
        report->count = min_u64(report->count, selection->max_rows);
    return 0;
}

void report_release(struct io_report *report)
{
    free(report->entries);
    out_free(&report->scratch);
    *report = (struct io_report){0};
}
