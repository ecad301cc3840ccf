/* linetime: puts on each line of a program's output the time that its step took. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/out_file.h"
#include "linetime/run.h"

#define DEFAULT_SLOW_NS (100 * NS_PER_MS)
#define MOST_SLOWEST 10000

enum {
    OPTION_CMDFIRST = CLI_FIRST_ID,
    OPTION_NOCMDFIRST,
    OPTION_WALLCLOCK,
    OPTION_TOTALS,
    OPTION_SLOWEST,
    OPTION_MIN,
    OPTION_SLOW,
    OPTION_JSON,
    OPTION_EXPLAIN,
    OPTION_BUFFER,
};

static const struct cli_option option_table[] = {
    {OPTION_CMDFIRST, "cmdfirst", NULL, "a line's time runs until the next line (default)"},
    {OPTION_NOCMDFIRST, "nocmdfirst", NULL, "a line's time runs from the line before"},
    {OPTION_WALLCLOCK, "wallclock", NULL, "add when each step began"},
    {OPTION_TOTALS, "totals", NULL, "end with the start, end and elapsed times"},
    {OPTION_SLOWEST, "slowest", "N", "end with the N slowest lines"},
    {OPTION_MIN, "min", "DURATION", "leave out faster lines"},
    {OPTION_SLOW, "slow", "DURATION", "what counts as slow (default: 100ms)"},
    {OPTION_JSON, "json", NULL, "write JSON Lines"},
    {OPTION_EXPLAIN, "explain", NULL, "say where each slow line's time went (needs root)"},
    {'p', "pid", "PID[,PID...]", "time what these processes write (needs root)"},
    {OPTION_TARGET_NAME, "name", "GLOB", "the same for the processes of this name"},
    {OPTION_TARGET_UNIT, "unit", "NAME", "the same for this systemd unit"},
    {OPTION_TARGET_CONTAINER, "container", "ID|NAME", "the same for this container"},
    {OPTION_CGROUP, "cgroup", "PATH", "the same for this cgroup"},
    {OPTION_NO_CHILDREN, "no-children", NULL, "trace no descendants"},
    {OPTION_RUN_AS, "run-as", "USER", "run CMD as this user"},
    {OPTION_BUFFER, "buffer", "SIZE", "the ring buffer for each CPU (default: 8M)"},
    {0},
};

static const struct cli_command command = {
    .name = "linetime",
    .usage = "CMD | linetime [OPTIONS]\n"
             "linetime [OPTIONS] [--explain] -- CMD [ARGS...]\n"
             "linetime [OPTIONS] [--explain] -p PID",
    .summary = "Puts on each line of a program's output the seconds that its step took.\n"
               "The first four options also work with one dash.",
    .options = option_table,
    .examples = "scp -vv f host: 2>&1 | linetime | sort -n | tail\n"
                "tail -f backup.log | linetime --nocmdfirst --wallclock\n"
                "linetime --slowest 5 --totals -- make\n"
                "sudo linetime --explain -- ./deploy.sh\n"
                "sudo linetime --explain --min 1s -p 4211",
};

static void allow_one_dash(char **argv)
{
    static char spellings[][16] = {"--cmdfirst", "--nocmdfirst", "--wallclock", "--totals"};

    for (argv++; *argv && strcmp(*argv, "--") != 0; argv++)
        for (size_t i = 0; i < ARRAY_LEN(spellings); i++)
            if (!strcmp(*argv, spellings[i] + 1))
                *argv = spellings[i];
}

static int take_option(struct linetime_options *options, struct cli *cli, int id)
{
    struct report_options *report = &options->report;
    uint64_t count;

    switch (id) {
    case OPTION_CMDFIRST:
    case OPTION_NOCMDFIRST:
        report->order = id == OPTION_CMDFIRST ? ORDER_COMMAND_FIRST : ORDER_REPORT_AFTER;
        return 0;
    case OPTION_WALLCLOCK:
        report->shows_wallclock = true;
        return 0;
    case OPTION_TOTALS:
        report->shows_totals = true;
        return 0;
    case OPTION_JSON:
        report->is_json = true;
        return 0;
    case OPTION_EXPLAIN:
        options->explains = true;
        return 0;
    case OPTION_SLOWEST:
        if (cli_number(cli, 1, MOST_SLOWEST, &count))
            return -EINVAL;
        report->slowest_count = count;
        return 0;
    case OPTION_MIN:
        return cli_duration(cli, 0, &report->min_ns);
    case OPTION_SLOW:
        return cli_duration(cli, NS_PER_US, &report->slow_ns);
    case OPTION_BUFFER:
        return cli_size(cli, 16 * KIB, GIB, &options->ring_bytes);
    default:
        return target_options_take(&options->targets, cli, id);
    }
}

static int parse(struct linetime_options *options, struct cli *cli, int argc, char **argv)
{
    struct report_options *report = &options->report;
    int id;

    allow_one_dash(argv);
    cli_init(cli, &command, argc, argv);
    while ((id = cli_next(cli)) != CLI_END)
        if (id == CLI_EXIT || take_option(options, cli, id))
            return -EINVAL;
    if (cli->operand_count)
        return cli_usage_error(cli, "unexpected '%s'; a command goes after --", cli->operands[0]);
    if (target_options_finish(&options->targets, cli))
        return -EINVAL;
    if (options->explains && !target_options_name_any(&options->targets))
        return cli_usage_error(cli, "--explain needs a process to watch: give -- CMD or -p PID");
    if (!report->slow_ns)
        report->slow_ns =
            report->min_ns ? min_u64(report->min_ns, DEFAULT_SLOW_NS) : DEFAULT_SLOW_NS;
    report->shows_prompts = options->targets.command && isatty(STDIN_FILENO);
    return 0;
}

/* A descriptor of ours would take the place of a closed one, and be read or handed to CMD. */
static void fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            return;
}

int main(int argc, char **argv)
{
    struct linetime_options options = {0};
    struct cli cli;
    struct out out;
    int status;

    fill_standard_descriptors();
    out_open(&out, NULL);
    if (parse(&options, &cli, argc, argv))
        status = cli.exit_status;
    else if (options.targets.command)
        status = run_on_command(&options, &out);
    else if (target_options_name_any(&options.targets))
        status = run_on_processes(&options, &out);
    else
        status = run_on_input(&options, &out);
    target_options_free(&options.targets);
    return out_close(&out) ? EXIT_FAILURE : status;
}
