#include <errno.h>
#include <stdlib.h>

#include "core/log.h"
#include "stacksample/commands/output.h"
#include "stacksample/commands/selection.h"

enum {
    OPTION_FROM = FIRST_OWN_OPTION,
    OPTION_TO,
};

static const struct cli_option options[] = {
    {OPTION_FROM, "from", "TIME", "start here: 14:05, '2026-12-24 14:05', -2h, yesterday"},
    {OPTION_TO, "to", "TIME", "end here"},
    SELECTION_CLI_OPTIONS,
    OUTPUT_CLI_OPTIONS(ALL_FORMATS),
    {0},
};

static const struct cli_command command = {
    .name = "stacksample report",
    .usage = "stacksample report FILE [OPTIONS]",
    .summary =
        "Writes the profile of a part of a recording. It needs no privileges but to read FILE.",
    .options = options,
    .examples = "stacksample report stacks.db --from 03:10 --to 03:25 --format top\n"
                "stacksample report stacks.db --from -2h --cgroup nginx -o nginx.svg\n"
                "stacksample report stacks.db --from yesterday --mode stall -o waits.html",
};

struct report {
    const char *path, *from, *to;
    struct selection selection;
    struct output output;
};

static int parse_options(struct report *report, struct cli *cli)
{
    int id;

    while ((id = cli_next(cli)) >= 0) {
        if (id == OPTION_FROM)
            report->from = cli->value;
        else if (id == OPTION_TO)
            report->to = cli->value;
        else if (output_has_option(id) ? output_take_option(&report->output, cli, id)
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
        report->output.title = basename(report->path);
    if (selection_check_times(cli, report->from, report->to))
        return -EINVAL;
    return output_finish_options(&report->output, cli);
}

static int check_detail(const struct recording *recording, const struct recording_query *query)
{
    const struct recording_info *info = recording_info(recording);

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

static int write_report(struct report *report, struct recording *recording)
{
    struct recording_query query;
    struct profile *profile;
    int error = selection_resolve(&report->selection, recording, report->path, report->from,
                                  report->to, &query);

    if (!error && report->output.format == FORMAT_PERF_SCRIPT)
        error = check_detail(recording, &query);
    if (error)
        return error;
    if (output_needs_recording(&report->output))
        return output_write_recording(&report->output, recording, &query);

    error = recording_profile(recording, &query, &profile);
    if (error)
        return error;
    /* A pager may hold up the output for hours. */
    recording_release(recording);
    selection_explain_profile(&query, profile);
    error = output_write_profile(&report->output, profile);
    profile_free(profile);
    return error;
}

int report_main(int argc, char **argv)
{
    struct report report = {0};
    struct cli cli;

    cli_init(&cli, &command, argc, argv);
    if (!parse_options(&report, &cli)) {
        struct recording *recording =
            output_open(&report.output) ? NULL : recording_open(report.path);
        int error = recording ? write_report(&report, recording) : -EIO;

        recording_close(recording);
        cli.exit_status = output_close(&report.output, error) ? EXIT_FAILURE : EXIT_SUCCESS;
    }
    selection_free(&report.selection);
    return cli.exit_status;
}
