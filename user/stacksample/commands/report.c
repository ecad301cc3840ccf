#include <errno.h>
#include <stdlib.h>

#include "core/log.h"
#include "stacksample/commands/output.h"
#include "stacksample/commands/selection.h"
#include "stacksample/commands/tables.h"

enum {
    OPTION_FROM = FIRST_OWN_OPTION,
    OPTION_TO,
    OPTION_BY,
};

enum grouping {
    BY_STACK,
    BY_PROCESS,
    BY_REQUEST,
};

static const char *const grouping_names[] = {"stack", "process", "request", NULL};

static const struct cli_option options[] = {
    {OPTION_FROM, "from", "TIME", "start here: 14:05, '2026-12-24 14:05', -2h, yesterday"},
    {OPTION_TO, "to", "TIME", "end here"},
    {OPTION_BY, "by", "WHAT", "stack (default); or a table by process, or by request"},
    SELECTION_CLI_OPTIONS,
    OUTPUT_CLI_OPTIONS(ALL_FORMATS),
    {0},
};

static const struct cli_command command = {
    .name = "stacksample report",
    .usage = "stacksample report FILE [OPTIONS]",
    .summary =
        "Writes the profile of a part of a recording, or of a folded, pprof or `perf script`\n"
        "file, gzipped or not; - is standard input. It needs no privileges but to read FILE.",
    .options = options,
    .examples = "stacksample report stacks.db --from 03:10 --to 03:25 --format top\n"
                "stacksample report stacks.db --from -2h --cgroup nginx -o nginx.svg\n"
                "stacksample report stacks.db --from yesterday --mode stall -o waits.html\n"
                "stacksample report stacks.db --from -10m --by process\n"
                "perf script | stacksample report - -o perf.html",
};

struct report_command {
    const char *path, *from, *to;
    int grouping;
    struct profile_selection selection;
    struct output output;
};

static int parse_options(struct report_command *report, struct cli *cli)
{
    int id;

    while ((id = cli_next(cli)) >= 0) {
        if (id == OPTION_FROM)
            report->from = cli->value;
        else if (id == OPTION_TO)
            report->to = cli->value;
        else if (id == OPTION_BY         ? cli_choice(cli, grouping_names, &report->grouping)
                 : output_has_option(id) ? output_take_option(&report->output, cli, id)
                                         : selection_take_option(&report->selection, cli, id))
            return -EINVAL;
    }
    if (id == CLI_EXIT)
        return -EINVAL;
    if (cli->operand_count != 1 || cli->command)
        return cli_usage_error(cli, cli->operand_count > 1
                                        ? "name one recording, and quote a time that has a space"
                                        : "name the recording to read");
    report->path = cli->operands[0];
    if (!report->output.title)
        report->output.title = strcmp(report->path, "-") != 0 ? basename(report->path) : "Profile";
    if (report->grouping != BY_STACK && !report->output.has_chosen_format)
        report->output.format = FORMAT_TOP;
    if (selection_check_times(cli, report->path, report->from, report->to) ||
        output_finish_options(&report->output, cli))
        return -EINVAL;
    if (report->grouping == BY_REQUEST &&
        (report->output.format != FORMAT_TOP || selection_has_filter(&report->selection)))
        return cli_usage_error(cli, "--by request is a table of all processes together; for one "
                                    "process's slow requests, use the viewer");
    if (report->grouping == BY_PROCESS)
        report->selection.source.root = ROOT_PROCESS_AND_PID;
    report->selection.source.needs_times =
        report->from || report->to || output_needs_recording(&report->output);
    return 0;
}

static int check_detail(const struct profile_source *source, const struct recording_query *query)
{
    const struct recording_info *info = source_info(source);

    if (!source->has_times) {
        log_error("%s does not say when each sample was taken, which perf-script needs; choose "
                  "another format",
                  source->name);
        return -ENODATA;
    }
    if (info->detail_from_ns <= info->from_ns || info->detail_from_ns <= query->from_ns)
        return 0;
    if (query->to_ns > info->detail_from_ns) {
        log_warning("the start of that time is kept only by the minute, and is left out");
        return 0;
    }
    log_error("that time is kept only by the minute, and perf-script needs single samples; "
              "choose another format");
    return -ENODATA;
}

static int write_report(struct report_command *report, struct profile_source *source)
{
    struct output *output = &report->output;
    struct recording_query query;
    struct profile *profile;
    int error = selection_resolve(&report->selection, source, report->from, report->to, &query);

    if (!error && output->format == FORMAT_PERF_SCRIPT)
        error = check_detail(source, &query);
    if (!error && report->grouping == BY_REQUEST)
        return tables_write_requests(output, source, &query);
    /* For every format, so that they all say the same of it. */
    if (!error)
        error = source_profile(source, &query, &profile);
    if (error)
        return error;
    selection_explain_profile(source, &query, profile);
    if (output_needs_recording(output)) {
        error = output_write_source(output, source, &query);
    } else if (report->grouping == BY_PROCESS && output->format == FORMAT_TOP) {
        error = tables_write_processes(output, source, &query, profile);
    } else {
        /* A pager may hold up the output for hours. */
        source_release(source);
        error = output_write_report(output, profile);
    }
    profile_free(profile);
    return error;
}

static int read_and_write(struct report_command *report, struct cli *cli)
{
    if (output_open(&report->output) || output_check_input(&report->output, report->path))
        return -EIO;

    struct profile_source *source = source_open(report->path, &report->selection.source);
    if (!source)
        return -EIO;

    int error = selection_can_filter(&report->selection, source) ? write_report(report, source)
                                                                 : selection_refuse_filters(cli);
    source_close(source);
    return error;
}

int report_main(int argc, char **argv)
{
    struct report_command report = {0};
    struct cli cli;

    cli_init(&cli, &command, argc, argv);
    if (!parse_options(&report, &cli) &&
        output_close(&report.output, read_and_write(&report, &cli)) && !cli.exit_status)
        cli.exit_status = EXIT_FAILURE;
    selection_free(&report.selection);
    return cli.exit_status;
}
