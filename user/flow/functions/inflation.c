#include "flow/functions/inflation.h"

#include <inttypes.h>

#include "core/log.h"
#include "core/table.h"
#include "core/units.h"

struct inflated_calls {
    uint64_t count, total_ns, probe_ns;
};

static void count_call(struct inflation *inflation, const struct event *exit)
{
    if (!inflation->functions)
        inflation->functions = table_new(sizeof(char *), sizeof(struct inflated_calls));

    struct inflated_calls *calls =
        inflation->functions ? table_insert(inflation->functions, (const void *)&exit->call->name)
                             : NULL;
    if (calls) {
        calls->count++;
        calls->total_ns += exit->duration_ns;
        calls->probe_ns += exit->probe_ns;
    }
}

void inflation_take(void *context, const struct event *event)
{
    struct inflation *inflation = context;

    if (event->probe_ns > event->duration_ns / 10 && event->duration_ns >= inflation->least_ns)
        count_call(inflation, event);
    inflation->sink.take(inflation->sink.context, event);
}

void inflation_report(const struct inflation *inflation)
{
    const struct inflated_calls *worst = NULL;
    const char *name = NULL;
    char total[UNITS_TEXT_BYTES], probes[UNITS_TEXT_BYTES];
    uint64_t count = 0;

    for (struct table_cursor at = {0};
         inflation->functions && table_next(inflation->functions, &at);) {
        const struct inflated_calls *calls = at.value;

        count += calls->count;
        if (!worst || calls->probe_ns > worst->probe_ns) {
            worst = calls;
            name = *(const char *const *)at.key;
        }
    }
    if (!worst)
        return;
    format_duration(total, worst->total_ns);
    format_duration(probes, worst->probe_ns);
    log_status("probes are over a tenth of the duration of %" PRIu64
               " call%s; most of all in %s: about %s of %s",
               count, count == 1 ? "" : "s", name, probes, total);
}

void inflation_clear(struct inflation *inflation)
{
    table_free(inflation->functions);
}
