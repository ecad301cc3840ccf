#include "flow/options.h"

#include <errno.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/log.h"
#include "core/ringset.h"
#include "flow/output/formatters.h"

enum {
    OPTION_LANGUAGE = CLI_FIRST_ID,
    OPTION_REQUESTS,
    OPTION_MIN,
    OPTION_BY,
    OPTION_TIME,
    OPTION_BUFFER,
    OPTION_JSON,
    OPTION_FORMAT,
    OPTION_WHY,
    OPTION_THREADS,
    OPTION_READ,
    OPTION_LINES,
};

static const struct cli_option option_table[] = {
    TARGET_CLI_OPTIONS,
    {OPTION_READ, "read", "FILE", "render a trace that was saved with --json"},
    {'d', "duration", "DURATION", "stop after this long"},
    {'e', "events", "NAMES", "syscalls, or io, file, net, block, none; !NAME excludes"},
    {'f', "function", "[OBJECT:]GLOB", "trace these functions too; may be repeated"},
    {OPTION_LANGUAGE, "lang", "python|perl", "trace the interpreter's functions too"},
    FUNCTION_CLI_OPTIONS,
    {OPTION_REQUESTS, "requests", NULL, "trace HTTP, PostgreSQL, MySQL and Redis requests"},
    {'s', "string-size", "BYTES", "show this much of the data read and written"},
    {OPTION_MIN, "min", "DURATION", "keep only the calls that took this long"},
    {'Z', "failed", NULL, "keep only the calls that failed"},
    {'P', "path", "GLOB", "keep only the calls on these paths; may be repeated"},
    {'k', "stack", NULL, "show the stack of each call"},
    {OPTION_WHY, "why", NULL, "show where each call's time went, and who woke it"},
    {OPTION_LINES, "lines", NULL, "give native and Java frames their lines too"},
    {'c', "summary", NULL, "print a table at the end, and no events"},
    {OPTION_BY, "by", "call|process", "what the rows of -c are (default: call)"},
    {OPTION_TIME, "time", "wall|mono|relative|delta", "the TIME column (default: wall)"},
    {OPTION_FORMAT, "format", "text|json|chrome", "the output format (default: text)"},
    {OPTION_JSON, "json", NULL, "the same as --format json"},
    {'o', "output", "FILE", "write here and not to standard output"},
    {OPTION_BUFFER, "buffer", "SIZE", "the ring for each CPU (default: 8M)"},
    {OPTION_THREADS, "threads", "N", "make a heavy output on this many threads"},
    {0},
};

static const struct cli_command command = {
    .name = "flow",
    .usage = "flow [OPTIONS] [-p PID | --cgroup PATH | --read FILE | -- CMD [ARGS]]",
    .summary = "Show what a process is doing, call by call, in order, with wall-clock times.\n"
               "With no target, trace every process in this PID namespace.",
    .options = option_table,
    .examples = "flow -p 812                        every syscall and disk request\n"
                "flow -p 812 --min 10ms             only what was slow\n"
                "flow -p 812 --min 100ms --why      and who held it up\n"
                "flow -Z -P '*.conf' -- nginx -t    which file is missing\n"
                "flow -e file,net -- curl localhost files and sockets of a command\n"
                "flow -f 'load_*' -e io,block -p 812\n"
                "                                   functions, their I/O and the disk under it\n"
                "flow --lang python -e none -- /usr/bin/python3 job.py\n"
                "flow -p 812 --requests --min 100ms slow requests, and why\n"
                "flow --read trace.json -c          a table of a saved trace\n"
                "flow -c --by process -- make       which step of a build is slow",
};

static int take_events(struct flow_options *options, struct cli *cli)
{
    const char *unknown = call_selection_apply(&options->selection, cli->value);

    if (!unknown)
        return 0;
    return cli_usage_error(cli,
                           "-e: '%.*s' is no syscall, nor one of io, file, net, block and none",
                           (int)strcspn(unknown, ","), unknown);
}

static int take_glob(const char ***globs, size_t *count, size_t *capacity, struct cli *cli,
                     const char *if_empty)
{
    if (!*cli->value)
        return cli_usage_error(cli, "%s", if_empty);
    if (ARRAY_RESERVE(*globs, *capacity, *count + 1)) {
        cli->exit_status = EXIT_FAILURE;
        return log_no_memory();
    }
    (*globs)[(*count)++] = cli->value;
    return 0;
}

/* Choices, each an index into its list of names; -1 where the option was not given. */
struct choices {
    int language, rows, time, format;
    bool wants_table;
};

static int take_option(struct flow_options *options, struct choices *choices, struct cli *cli,
                       int id)
{
    switch (id) {
    case 'd':
        return cli_duration(cli, 1, &options->duration_ns);
    case 'e':
        return take_events(options, cli);
    case 'f':
        return take_glob(&options->patterns, &options->pattern_count, &options->pattern_capacity,
                         cli, "-f needs the name of a function, or a pattern such as 'load_*'");
    case 'P':
        return take_glob(&options->paths, &options->path_count, &options->path_capacity, cli,
                         "-P needs a path, or a pattern such as '*.conf'");
    case 'Z':
        options->wants_failures_only = true;
        return 0;
    case 'k':
        options->wants_stacks = true;
        return 0;
    case OPTION_READ:
        options->input_path = cli->value;
        return 0;
    case OPTION_THREADS:
        return cli_number(cli, 1, FORMATTERS_MOST, &options->thread_count);
    case OPTION_WHY:
        options->wants_why = true;
        return 0;
    case OPTION_LINES:
        options->wants_lines = true;
        return 0;
    case 's':
        return cli_size(cli, 0, CAPTURE_ITEM_BYTES, &options->data_bytes);
    case 'c':
        choices->wants_table = true;
        return 0;
    case 'o':
        options->output_path = cli->value;
        return 0;
    case OPTION_LANGUAGE:
        return cli_choice(cli, (const char *[]){"python", "perl", NULL}, &choices->language);
    case OPTION_REQUESTS:
        options->wants_requests = true;
        return 0;
    case OPTION_MIN:
        return cli_duration(cli, 0, &options->least_ns);
    case OPTION_BY:
        return cli_choice(cli, (const char *[]){"call", "process", NULL}, &choices->rows);
    case OPTION_TIME:
        return cli_choice(cli, (const char *[]){"wall", "mono", "relative", "delta", NULL},
                          &choices->time);
    case OPTION_FORMAT:
        return cli_choice(cli, (const char *[]){"text", "json", "chrome", NULL}, &choices->format);
    case OPTION_JSON:
        choices->format = FORMAT_JSON;
        return 0;
    case OPTION_BUFFER:
        return cli_size(cli, RING_LEAST_BYTES, RING_MOST_BYTES, &options->ring_bytes);
    case OPTION_ARGS:
    case OPTION_USDT:
    case OPTION_MAX_OVERHEAD:
    case OPTION_RETURNS:
        return function_options_take(&options->functions, cli, id);
    default:
        return target_options_take(&options->targets, cli, id);
    }
}

static const char *find_live_option(const struct flow_options *options, const struct cli *cli)
{
    const struct target_options *targets = &options->targets;
    const struct {
        bool is_given;
        const char *name;
    } live[] = {{cli->command, "-- CMD"},
                {targets->cgroup, "--cgroup"},
                {targets->name, "--name"},
                {targets->unit, "--unit"},
                {targets->container, "--container"},
                {targets->run_as, "--run-as"},
                {options->ring_bytes, "--buffer"},
                {options->data_bytes, "-s"},
                {options->functions.max_overhead_percent > 0, "--max-overhead"},
                {options->functions.has_fast_returns, "--returns"}};

    for (size_t i = 0; i < ARRAY_LEN(live); i++)
        if (live[i].is_given)
            return live[i].name;
    return NULL;
}

static int check(struct flow_options *options, const struct choices *choices, struct cli *cli)
{
    if (cli->operand_count)
        return cli_usage_error(cli, "unexpected '%s'; put -- before a command, or -p before a PID",
                               cli->operands[0]);
    if (choices->rows >= 0 && !choices->wants_table)
        return cli_usage_error(cli, "--by needs -c");
    if (choices->wants_table && options->format == FORMAT_CHROME)
        return cli_usage_error(cli, "-c prints text or JSON, not --format chrome");
    if (options->report == REPORT_BY_PROCESS && (options->pattern_count || options->language))
        return cli_usage_error(cli, "--by process shows no calls, so -f and --lang do not apply");
    if (options->report == REPORT_BY_PROCESS &&
        (options->wants_failures_only || options->path_count || options->functions.usdt_count))
        return cli_usage_error(cli,
                               "--by process shows no calls, so -Z, -P and --usdt do not apply");
    if (options->report == REPORT_BY_PROCESS && flow_explains_calls(options))
        return cli_usage_error(cli, "--by process shows no calls, so -k and --why do not apply");
    if (choices->wants_table && options->wants_stacks && !options->wants_why)
        return cli_usage_error(cli, "-c has no place for stacks; -c --why ranks waits by stack");
    if (function_options_finish(&options->functions, cli, options->pattern_count,
                                options->language))
        return -EINVAL;
    if (options->report == REPORT_BY_PROCESS && options->wants_requests)
        return cli_usage_error(cli, "--by process shows no requests; use -c alone");
    if (options->wants_requests && !options->selection.is_narrowed)
        call_selection_apply(&options->selection, "none");
    if (options->path_count)
        call_selection_keep_paths(&options->selection);
    if (options->input_path) {
        const char *name = find_live_option(options, cli);

        return name ? cli_usage_error(cli, "%s is for a live trace, not for --read", name) : 0;
    }
    if (options->language && !cli->command && !options->targets.pid_count)
        return cli_usage_error(cli, "--lang needs -p or -- CMD");
    return target_options_finish(&options->targets, cli);
}

bool flow_options_parse(struct flow_options *options, int argc, char **argv, int *exit_status)
{
    struct choices choices = {.language = -1, .rows = -1};
    struct cli cli;
    int id;

    cli_init(&cli, &command, argc, argv);
    while ((id = cli_next(&cli)) >= 0 && !take_option(options, &choices, &cli, id))
        continue;
    options->language = choices.language + 1;
    options->time_style = choices.time;
    options->format = choices.format;
    options->report = !choices.wants_table ? REPORT_EVENTS
                      : choices.rows > 0   ? REPORT_BY_PROCESS
                                           : REPORT_BY_CALL;

    bool is_ready = id == CLI_END && !check(options, &choices, &cli);
    *exit_status = cli.exit_status;
    return is_ready;
}

void flow_options_free(struct flow_options *options)
{
    target_options_free(&options->targets);
    function_options_free(&options->functions);
    free(options->patterns);
    free(options->paths);
}
