/* walltime: puts dates on the values of the monotonic clocks. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/cli.h"
#include "core/clock.h"
#include "core/digits.h"
#include "core/log.h"
#include "core/out_file.h"
#include "walltime/annotate.h"
#include "walltime/bench.h"
#include "walltime/convert.h"
#include "core/date.h"
#include "walltime/pattern.h"

enum {
    OPTION_ORIGIN = CLI_FIRST_ID,
    OPTION_UNIT,
    OPTION_CLOCK,
    OPTION_UTC,
    OPTION_REVERSE,
    OPTION_FORMAT,
    OPTION_MATCH,
};

static const struct cli_option options[] = {
    {OPTION_ORIGIN, "origin", "N", "the clock's zero, as Unix time in --unit or as a date"},
    {OPTION_UNIT, "unit", "s|ms|us|ns", "of values and of the origin (default: us)"},
    {OPTION_CLOCK, "clock", "monotonic|boottime|raw",
     "whose origin to measure (default: monotonic)"},
    {OPTION_UTC, "utc", NULL, "dates in UTC, and not in local time"},
    {OPTION_REVERSE, "reverse", NULL, "turn dates into clock values"},
    {OPTION_FORMAT, "format", "oracle|dmesg|perf|ftrace",
     "annotate: the format (default: detect it)"},
    {OPTION_MATCH, "match", "REGEX", "annotate: what this finds, or its first group"},
    {0},
};

static const struct cli_command command = {
    .name = "walltime",
    .usage = "walltime [OPTIONS] [VALUE...]\n"
             "walltime --reverse [OPTIONS] [DATE...]\n"
             "walltime annotate [OPTIONS] [FILE...]\n"
             "walltime origin [OPTIONS]\n"
             "walltime bench",
    .summary = "Turns values of a monotonic clock into dates. With none given, reads stdin.\n"
               "\n"
               "  annotate   copy a trace, with the date beside each timestamp\n"
               "  origin     print this machine's clock's zero as Unix time\n"
               "  bench      show each clock's cost and resolution, and the clock source",
    .options = options,
    .examples = "walltime tim=13218904558749                  a value from this boot\n"
                "walltime 13218904558749 --origin 1558015736559599\n"
                "walltime --reverse '2019-10-16 16:04:01'     what the clock read then\n"
                "walltime annotate orcl_ora_4211.trc | less\n"
                "dmesg | walltime annotate\n"
                "walltime annotate --match 'ts=([0-9]+)' --unit ns app.log",
};

struct invocation {
    struct walltime_settings settings;
    const char *origin, *match;
    char **words;
};

static int take_option(struct invocation *request, struct cli *cli, int id)
{
    static const char *const units[] = {"s", "ms", "us", "ns", NULL};
    static const enum reading_unit unit_values[] = {UNIT_S, UNIT_MS, UNIT_US, UNIT_NS};
    static const char *const clocks[] = {"monotonic", "boottime", "raw", NULL};
    static const clockid_t clock_ids[] = {CLOCK_MONOTONIC, CLOCK_BOOTTIME, CLOCK_MONOTONIC_RAW};
    static const char *const formats[] = {"oracle", "dmesg", "perf", "ftrace", NULL};
    struct walltime_settings *settings = &request->settings;
    int index;

    switch (id) {
    case OPTION_UNIT:
        if (cli_choice(cli, units, &index))
            return -EINVAL;
        settings->unit = unit_values[index];
        settings->has_unit = true;
        return 0;
    case OPTION_CLOCK:
        if (cli_choice(cli, clocks, &index))
            return -EINVAL;
        settings->clock = clock_ids[index];
        settings->clock_name = clocks[index];
        return 0;
    case OPTION_FORMAT:
        if (cli_choice(cli, formats, &index))
            return -EINVAL;
        settings->format = (enum stamp_format)index;
        return 0;
    case OPTION_ORIGIN:
        request->origin = cli->value;
        return 0;
    case OPTION_MATCH:
        request->match = cli->value;
        return 0;
    case OPTION_UTC:
        settings->is_utc = true;
        return 0;
    case OPTION_REVERSE:
        settings->is_reverse = true;
        return 0;
    default:
        return -EINVAL;
    }
}

/* getopt would call -5 an unknown option. */
static int reject_negative(struct cli *cli, char **argv)
{
    for (char **word = argv + 1; *word && strcmp(*word, "--") != 0; word++) {
        if ((*word)[0] != '-' || !is_digit((*word)[1]) || !strcmp(word[-1], "--match"))
            continue;
        if (strchr(word[-1], ':'))
            return cli_usage_error(cli, "put the date and its offset %s in one pair of quotes",
                                   *word);
        return cli_usage_error(cli, "'%s' is negative, and a clock's value never is", *word);
    }
    return 0;
}

static int parse(struct invocation *request, struct cli *cli, int argc, char **argv)
{
    int id;

    cli_init(cli, &command, argc, argv);
    if (reject_negative(cli, argv))
        return -EINVAL;
    while ((id = cli_next(cli)) != CLI_END)
        if (id == CLI_EXIT || take_option(request, cli, id))
            return -EINVAL;
    /* What follows "--" is just more operands. They lie further on in the same array. */
    for (char **word = cli->command; word && *word; word++)
        cli->operands[cli->operand_count++] = *word;
    cli->operands[cli->operand_count] = NULL;
    request->words = cli->operands;
    return 0;
}

static int64_t round_to(int64_t ns, enum reading_unit unit)
{
    int64_t unit_ns = (int64_t)powers_of_ten[unit];

    return (ns + unit_ns / 2) / unit_ns * unit_ns;
}

static int choose_origin(struct invocation *request, struct cli *cli)
{
    struct walltime_settings *settings = &request->settings;

    settings->has_origin = request->origin;
    if (!request->origin) {
        settings->origin_ns = round_to(clock_measure_origin(settings->clock).unix_ns,
                                       settings->unit == UNIT_NS ? UNIT_NS : UNIT_US);
        return 0;
    }

    const char *problem = convert_origin(settings, request->origin, &settings->origin_ns);
    return problem ? cli_usage_error(cli, "--origin '%s' %s", request->origin, problem) : 0;
}

static void print_origin(const struct walltime_settings *settings, struct out *out)
{
    struct clock_origin origin = clock_measure_origin(settings->clock);
    struct datetime calendar = {.utc = settings->is_utc};
    int64_t rounded_ns = round_to(origin.unix_ns, settings->unit);
    char number[READING_TEXT_BYTES], date[DATE_TEXT_BYTES];

    out_printf(out, "%s\n", reading_format(number, rounded_ns, settings->unit));
    date_put(date, &calendar, origin.unix_ns, true);
    log_debug("the %s clock read zero at %s", settings->clock_name, date);
    log_debug("error bound: %" PRIu64
              " ns from the readings, and %lld ns from rounding to the unit",
              origin.error_ns, llabs(rounded_ns - origin.unix_ns));
}

static int annotate_file(const struct walltime_settings *settings, const char *path,
                         struct out *out)
{
    if (!strcmp(path, "-"))
        return annotate_stream(settings, STDIN_FILENO, "standard input", out);

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY), error = -errno;
    if (fd < 0) {
        log_error("cannot open %s: %s", path, strerror(-error));
        return error;
    }
    error = annotate_stream(settings, fd, path, out);
    close(fd);
    return error;
}

static int run_annotate(struct invocation *request, struct cli *cli, struct out *out)
{
    struct walltime_settings *settings = &request->settings;
    char **path = request->words + 1;
    int status = EXIT_SUCCESS;
    char problem[128];

    if (request->match) {
        settings->format = STAMPS_MATCH;
        settings->pattern = pattern_new(request->match, problem, sizeof(problem));
        if (!settings->pattern) {
            cli_usage_error(cli, "--match '%s': %s", request->match, problem);
            return EXIT_USAGE;
        }
    }
    if (!*path && annotate_file(settings, "-", out))
        status = EXIT_FAILURE;
    for (; *path && !out->error; path++)
        if (annotate_file(settings, *path, out))
            status = EXIT_FAILURE;
    pattern_free(settings->pattern);
    return status;
}

static bool is_subcommand(const struct invocation *request, const char *name)
{
    return request->words[0] && !strcmp(request->words[0], name);
}

static int check_combination(const struct invocation *request, struct cli *cli)
{
    const struct walltime_settings *settings = &request->settings;
    bool annotates = is_subcommand(request, "annotate");
    bool measures = is_subcommand(request, "origin") || is_subcommand(request, "bench");
    bool has_format = settings->format != STAMPS_UNKNOWN;

    if (!annotates && (has_format || request->match))
        return cli_usage_error(cli, "--format and --match go with annotate");
    if (has_format && request->match)
        return cli_usage_error(cli, "give --format or --match, not both");
    if ((annotates || measures) && settings->is_reverse)
        return cli_usage_error(cli, "--reverse does not go with %s", request->words[0]);
    if (measures && (request->words[1] || request->origin))
        return cli_usage_error(cli, "%s measures this machine, and takes no %s", request->words[0],
                               request->origin ? "--origin" : "values");
    if (!request->words[0] && isatty(STDIN_FILENO))
        return cli_usage_error(cli, "give a value, or pipe some in");
    return 0;
}

static int run(struct invocation *request, struct cli *cli, struct out *out)
{
    if (is_subcommand(request, "annotate"))
        return run_annotate(request, cli, out);
    if (is_subcommand(request, "origin"))
        print_origin(&request->settings, out);
    else if (is_subcommand(request, "bench"))
        bench_clocks(out);
    else if (request->words[0])
        return convert_words(&request->settings, request->words, out) ? EXIT_USAGE : EXIT_SUCCESS;
    else if (convert_stream(&request->settings, STDIN_FILENO, out))
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    struct invocation request = {.settings = {.unit = UNIT_US,
                                              .clock = CLOCK_MONOTONIC,
                                              .clock_name = "monotonic",
                                              .format = STAMPS_UNKNOWN}};
    struct cli cli;
    struct out out;

    if (parse(&request, &cli, argc, argv) || check_combination(&request, &cli) ||
        choose_origin(&request, &cli))
        return cli.exit_status;
    out_open(&out, NULL);

    int status = run(&request, &cli, &out);
    return out_close(&out) ? EXIT_FAILURE : status;
}
