#include "stacksample/commands/tables.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/cgroup.h"
#include "core/escape.h"
#include "core/log.h"
#include "core/units.h"
#include "export/top.h"
#include "recording/requests.h"

#define NAME_COLUMNS 15
#define MOST_CGROUP_COLUMNS 40

/* Then two spaces, and as many more as fill the columns. */
static void write_column(struct out *out, const char *text, size_t columns)
{
    size_t letters = 0;

    for (const char *at = text; *at; at++)
        letters += (*at & 0xc0) != 0x80;
    escape_text(out, text, strlen(text));
    out_repeat(out, ' ', 2 + columns - min_u64(letters, columns));
}

static void write_process(struct out *out, const struct recording_process *process,
                          const struct profile *profile, size_t cgroup_columns)
{
    double value = (double)process->weight_ns / (double)profile->unit_weight;
    char amount[PROFILE_TEXT_BYTES], label[CGROUP_LABEL_BYTES];

    out_printf(out, "%6.2f%% %10s %7u  ", profile->total > 0 ? 100 * value / profile->total : 0,
               profile_format_scaled(amount, profile, PROFILE_BY_AMOUNT,
                                     value * profile_scale(profile, PROFILE_BY_AMOUNT)),
               process->pid);
    if (cgroup_columns) {
        write_column(out, process->comm, NAME_COLUMNS);
        write_column(out, cgroup_label(process->cgroup, label), cgroup_columns);
    }

    const char *last = cgroup_columns ? process->cmdline : process->comm;
    escape_text(out, last, strlen(last));
    out_char(out, '\n');
}

int tables_write_processes(struct output *output, struct profile_source *source,
                           const struct recording_query *query, const struct profile *profile)
{
    struct recording_process *processes;
    size_t count, cgroup_columns = source->recording ? strlen("CGROUP") : 0;
    char label[CGROUP_LABEL_BYTES];
    int error = source_processes(source, query, &processes, &count);

    if (error)
        return error;
    source_release(source);
    for (size_t i = 0; i < count; i++)
        cgroup_columns = max_u64(
            cgroup_columns, strnlen(cgroup_label(processes[i].cgroup, label), MOST_CGROUP_COLUMNS));

    struct out *out = output_begin(output);
    top_write_summary(out, "", profile);
    out_printf(out, "\n%7s %10s %7s  ", "SHARE", "AMOUNT", "PID");
    if (cgroup_columns) {
        write_column(out, "NAME", NAME_COLUMNS);
        write_column(out, "CGROUP", cgroup_columns);
    }
    out_str(out, cgroup_columns ? "COMMAND\n" : "NAME\n");
    for (size_t i = 0; i < count; i++)
        write_process(out, &processes[i], profile, cgroup_columns);
    free(processes);
    return 0;
}

static void write_request_sum(struct out *out, const struct request_sum *sum)
{
    const struct histogram *durations = &sum->durations_ns;
    const uint64_t figures_ns[] = {histogram_percentile(durations, 50),
                                   histogram_percentile(durations, 99), durations->most};
    char text[UNITS_TEXT_BYTES];

    out_printf(out, "%9" PRIu64 " %7" PRIu64, durations->count, sum->errors);
    for (size_t i = 0; i < ARRAY_LEN(figures_ns); i++) {
        format_duration(text, figures_ns[i]);
        out_printf(out, " %9s", text);
    }
    out_printf(out, "  %-6s  %-8s  ", request_role_names[sum->role],
               request_protocol_names[sum->protocol]);
    escape_text(out, sum->label, strlen(sum->label));
    out_char(out, '\n');
}

int tables_write_requests(struct output *output, struct profile_source *source,
                          const struct recording_query *query)
{
    struct request_sum *sums;
    size_t count;

    if (!source_info(source)->has_requests) {
        log_error("%s has no requests; `stacksample record --requests` keeps them", source->name);
        return -ENODATA;
    }

    int error = recording_request_sums(source->recording, query, &sums, &count);
    if (error)
        return error;
    source_release(source);
    if (!count)
        log_warning("no requests in that time");

    struct out *out = output_begin(output);
    out_printf(out, "%9s %7s %9s %9s %9s  %-6s  %-8s  REQUEST\n", "COUNT", "ERRORS", "P50", "P99",
               "MAX", "ROLE", "PROTOCOL");
    for (size_t i = 0; i < count; i++)
        write_request_sum(out, &sums[i]);
    recording_free_request_sums(sums, count);
    return 0;
}
