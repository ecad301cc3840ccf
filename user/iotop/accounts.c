#include "iotop/accounts.h"

#include "core/log.h"

/* The screen keeps five views at once, and lets a row that has gone stay long enough to be read. */
#define SCREEN_GONE_ROWS 2000
#define SCREEN_LINGER_TICKS 5

bool accounts_need_view(const struct options *options, enum view_kind kind)
{
    return options->format == FORMAT_SCREEN ||
           (options->format != FORMAT_NONE && kind == options->view) ||
           (options->serves_metrics && kind == options->metrics_view);
}

int accounts_open(struct accounts *accounts, const struct options *options,
                  struct ledger_options ledger)
{
    ledger.uids = options->uids;
    ledger.uid_count = options->uid_count;
    if (options->format == FORMAT_SCREEN)
        ledger.limits = (struct view_limits){SCREEN_GONE_ROWS, SCREEN_LINGER_TICKS};
    else if (options->format == FORMAT_JSON || options->selection.is_total)
        ledger.limits.gone_rows = MAX_GONE_ROWS;
    accounts->names = names_new();
    if (!ledger.on_new_row) {
        ledger.on_new_row = names_label_row;
        ledger.context = accounts->names;
    }
    accounts->ledger = ledger_new(&ledger);
    if (!accounts->names || !accounts->ledger)
        return log_no_memory();
    for (int kind = 0; view_has_tasks(kind); kind++)
        if (accounts_need_view(options, kind) && ledger_open_view(accounts->ledger, kind))
            return log_no_memory();
    return 0;
}

void accounts_release(struct accounts *accounts)
{
    ledger_free(accounts->ledger);
    names_free(accounts->names);
    devices_release(&accounts->devices);
    *accounts = (struct accounts){0};
}
