#include "core/cli.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/log.h"
#include "core/out_file.h"
#include "core/units.h"

#define OPTION_VERBOSE 255
#define OPERAND 1
#define HELP_COLUMN 28

static const struct cli_option common_options[] = {
    {OPTION_VERBOSE, "verbose", NULL, "say more on stderr"},
    {'h', "help", NULL, "show this help"},
    {'V', "version", NULL, "show the version"},
    {0},
};

/* Scripts may use these, which later options would have made ambiguous. The first that fits wins.
 */
static const struct abbreviation {
    const char *text, *name;
} kept_abbreviations[] = {
    {"c", "cmdfirst"},    {"c", "cgroup"},    {"co", "comm"},        {"com", "comm"},
    {"f", "fullcmdline"}, {"l", "lang"},      {"l", "listen"},       {"li", "listen"},
    {"m", "mode"},        {"m", "min"},       {"n", "no-children"},  {"p", "pid"},
    {"r", "run-as"},      {"re", "reverse"},  {"st", "string-size"}, {"t", "time"},
    {"u", "user"},        {"u", "user-only"},
};

static bool is_short(int id)
{
    return id < 128;
}

static void add_options(struct cli *cli, const struct cli_option *option, size_t *count)
{
    for (; option && option->id && *count < CLI_MAX_OPTIONS; option++) {
        cli->long_options[(*count)++] =
            (struct option){option->name, option->argument != NULL, NULL, option->id};
        if (is_short(option->id) && option->help) {
            char *end = strchr(cli->short_options, '\0');

            end[0] = (char)option->id;
            end[1] = option->argument ? ':' : '\0';
        }
    }
}

static void add_abbreviations(struct cli *cli, size_t count)
{
    for (size_t i = 0, end = count; i < ARRAY_LEN(kept_abbreviations); i++) {
        for (size_t at = 0; at < count && end < CLI_MAX_OPTIONS; at++) {
            if (!strcmp(cli->long_options[at].name, kept_abbreviations[i].name)) {
                cli->long_options[end] = cli->long_options[at];
                cli->long_options[end++].name = kept_abbreviations[i].text;
            }
        }
    }
}

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

/* A handler, because CMD would inherit SIG_IGN across exec and behave differently. */
static void survive(int signal_number)
{
    struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_RESTART}, old;

    if (!sigaction(signal_number, NULL, &old) && old.sa_handler == SIG_DFL)
        sigaction(signal_number, &action, NULL);
}

void cli_init(struct cli *cli, const struct cli_command *spec, int argc, char **argv)
{
    static char program[32];
    size_t count = 0;

    *cli = (struct cli){
        .spec = spec, .argc = argc, .argv = argv, .operands = argv, .short_options = "-:"};
    add_options(cli, spec->options, &count);
    add_options(cli, common_options, &count);
    add_abbreviations(cli, count);
    optind = 0;
    opterr = 0;

    snprintf(program, sizeof(program), "%.*s", (int)strcspn(spec->name, " "), spec->name);
    log_init(program);
    survive(SIGPIPE);
    survive(SIGXFSZ);
}

static void describe_options(struct out *out, const struct cli_option *option)
{
    while (option && option->id) {
        const struct cli_option *first = option;
        struct out names = OUT_MEMORY;

        if (is_short(first->id))
            out_printf(&names, "  -%c, --%s", first->id, first->name);
        else
            out_printf(&names, "      --%s", first->name);
        for (option++; option->id && !option->help; option++)
            out_printf(&names, ", --%s", option->name);
        if (first->argument)
            out_printf(&names, " %s", first->argument);
        if (names.size_bytes + 2 > HELP_COLUMN)
            out_printf(out, "%s\n%*s%s\n", out_string(&names), HELP_COLUMN, "", first->help);
        else
            out_printf(out, "%-*s%s\n", HELP_COLUMN, out_string(&names), first->help);
        out_free(&names);
    }
}

static void write_lines(struct out *out, const char *lines, const char *first, const char *rest)
{
    for (const char *prefix = first; *lines; prefix = rest) {
        int length = (int)strcspn(lines, "\n");

        out_printf(out, "%s%.*s\n", length ? prefix : "", length, lines);
        lines += length + (lines[length] == '\n');
    }
}

static int print_information(struct cli *cli, int id)
{
    const struct cli_command *spec = cli->spec;
    struct out out;

    out_open(&out, NULL);
    if (id == 'V') {
        out_printf(&out, "%.*s (tracekit) %s\n", (int)strcspn(spec->name, " "), spec->name,
                   TRACEKIT_VERSION);
    } else {
        write_lines(&out, spec->usage, "Usage: ", "       ");
        out_char(&out, '\n');
        write_lines(&out, spec->summary, "", "");
        out_str(&out, "\nOptions:\n");
        describe_options(&out, spec->options);
        describe_options(&out, common_options);
        out_str(&out, "\nExamples:\n");
        write_lines(&out, spec->examples, "  ", "  ");
    }
    cli->exit_status = out_close(&out) ? EXIT_FAILURE : EXIT_SUCCESS;
    return CLI_EXIT;
}

int cli_usage_error(struct cli *cli, const char *format, ...)
{
    char message[1024];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    log_error("%s; see '%s --help'", message, cli->spec->name);
    cli->exit_status = EXIT_USAGE;
    return -EINVAL;
}

static int reject_option(struct cli *cli, int id, const char *word)
{
    bool is_long = !strncmp(word, "--", 2);

    if (id == ':')
        cli_usage_error(cli, "%s needs a value", word);
    else if (is_long && optopt)
        cli_usage_error(cli, "%.*s takes no value", (int)strcspn(word, "="), word);
    else if (is_long)
        cli_usage_error(cli, "unknown or ambiguous option %s", word);
    else
        cli_usage_error(cli, "unknown option -%c", optopt);
    return CLI_EXIT;
}

int cli_next(struct cli *cli)
{
    for (;;) {
        const char *word = cli->argv[optind ? optind : 1];
        int id = getopt_long(cli->argc, cli->argv, cli->short_options, cli->long_options, NULL);

        switch (id) {
        case -1:
            if (word && !strcmp(word, "--"))
                cli->command = &cli->argv[optind];
            cli->operands[cli->operand_count] = NULL;
            return CLI_END;
        case OPERAND:
            /* Gathered at the front of argv, over words that have been read. */
            cli->operands[cli->operand_count++] = optarg;
            break;
        case OPTION_VERBOSE:
            log_set_verbose(true);
            break;
        case 'h':
        case 'V':
            return print_information(cli, id);
        case ':':
        case '?':
            return reject_option(cli, id, word);
        default:
            for (cli->current = cli->spec->options; cli->current->id != id;)
                cli->current++;
            cli->value = optarg;
            return id;
        }
    }
}

int cli_number(struct cli *cli, uint64_t least, uint64_t most, uint64_t *value)
{
    if (!parse_u64(cli->value, value) && *value >= least && *value <= most)
        return 0;
    return cli_usage_error(cli,
                           "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                           cli->current->name, least, most, cli->value);
}

int cli_duration(struct cli *cli, uint64_t least_ns, uint64_t *duration_ns)
{
    int error = parse_duration(cli->value, duration_ns);
    char least[UNITS_TEXT_BYTES];

    if (error == -ERANGE)
        return cli_usage_error(cli, "--%s %s is too long", cli->current->name, cli->value);
    if (error)
        return cli_usage_error(cli, "--%s takes a duration such as 60, 0.5, 250ms or 5m, not '%s'",
                               cli->current->name, cli->value);
    if (*duration_ns >= least_ns)
        return 0;
    format_duration(least, least_ns);
    return cli_usage_error(cli, "--%s must be at least %s", cli->current->name, least);
}

int cli_size(struct cli *cli, uint64_t least_bytes, uint64_t most_bytes, uint64_t *size_bytes)
{
    int error = parse_size(cli->value, size_bytes);
    char least[UNITS_TEXT_BYTES], most[UNITS_TEXT_BYTES];

    if (error == -EINVAL)
        return cli_usage_error(cli, "--%s takes a size such as 4096, 16K or 8M, not '%s'",
                               cli->current->name, cli->value);
    if (!error && *size_bytes >= least_bytes && *size_bytes <= most_bytes)
        return 0;
    format_size(least, least_bytes);
    format_size(most, most_bytes);
    return cli_usage_error(cli, "--%s must be from %s to %s", cli->current->name, least, most);
}

int cli_choice(struct cli *cli, const char *const *names, int *index)
{
    struct out list = OUT_MEMORY;

    for (*index = 0; names[*index]; ++*index)
        if (!strcasecmp(names[*index], cli->value))
            return 0;
    for (int i = 0; names[i]; i++)
        out_printf(&list, "%s%s", !i ? "" : names[i + 1] ? ", " : " or ", names[i]);
    cli_usage_error(cli, "--%s takes %s, not '%s'", cli->current->name, out_string(&list),
                    cli->value);
    out_free(&list);
    return -EINVAL;
}
