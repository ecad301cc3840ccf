#include "iotop/options.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/array.h"
#include "core/clock.h"
#include "core/log.h"
#include "core/ringset.h"
#include "core/units.h"
#include "iotop/screen/terminal.h"
#include "recording/when.h"

#define LEAST_INTERVAL_NS (10 * NS_PER_MS)
#define DEFAULT_MAX_FILES 16384
#define MOST_FILES (4 * MIB)
/* The longest path must fit. */
#define LEAST_RING_BYTES (8 * KIB)

enum {
    OPTION_LIFETIME = CLI_FIRST_ID,
    OPTION_BY,
    OPTION_THREADS,
    OPTION_SORT,
    OPTION_REVERSE,
    OPTION_ROWS,
    OPTION_JSON,
    OPTION_CSV,
    OPTION_OUTPUT,
    OPTION_PROMETHEUS,
    OPTION_BUFFER,
    OPTION_MAX_FILES,
    OPTION_READ,
    OPTION_FROM,
    OPTION_TO,
};

static const struct cli_option option_table[] = {
    TARGET_CLI_OPTIONS,
    {'u', "user", "USER[,USER...]", "count only these users' I/O"},
    {'b', "batch", NULL, "print text and not the full screen"},
    {'n', "iter", "COUNT", "end after this many intervals"},
    {'d', "delay", "INTERVAL", "the length of an interval (default 1s)"},
    {'o', "only", NULL, "show only the rows that did I/O"},
    {'a', "accumulated", NULL, "show totals since the start, and not rates"},
    {OPTION_LIFETIME, "lifetime", NULL, "add totals since each process started"},
    {OPTION_BY, "by", "WHAT", "process, thread, command, user, cgroup, file or device"},
    {'P', "processes", NULL, "--by process, which is the default"},
    {OPTION_THREADS, "threads", NULL, "--by thread"},
    {OPTION_SORT, "sort", "COLUMN", "a column's title or JSON name (default io: all bytes)"},
    {OPTION_REVERSE, "reverse", NULL, "sort the other way"},
    {OPTION_ROWS, "rows", "N", "show only the first N rows"},
    {'c', "fullcmdline", NULL, "keep the program's directory in command lines"},
    {'k', "kilobytes", NULL, "give every size in KiB"},
    {'t', "time", NULL, "start each line with the time; implies -b"},
    {'q', "quiet", NULL, "titles once; -qq none; -qqq no summary either; implies -b"},
    {OPTION_JSON, "json", NULL, "print JSON Lines"},
    {OPTION_CSV, "csv", NULL, "print CSV"},
    {OPTION_OUTPUT, "output", "FILE", "write to FILE; implies -b"},
    {OPTION_READ, "read", "FILE", "show what `stacksample record` kept; needs no root"},
    {OPTION_FROM, "from", "TIME", "with --read: start here, such as 14:05 or -10m"},
    {OPTION_TO, "to", "TIME", "with --read: end here"},
    {OPTION_PROMETHEUS, "prometheus", "ADDR:PORT", "serve counters at /metrics"},
    {OPTION_BUFFER, "buffer", "SIZE", "the ring for exits and block requests, per CPU"},
    {OPTION_MAX_FILES, "max-files", "N", "files told apart in one interval (default 16384)"},
    {0},
};

static const struct cli_command command = {
    .name = "iotop-bpf",
    .usage = "iotop-bpf [OPTION...] [-p PID | --cgroup PATH | -- CMD [ARG...]]\n"
             "iotop-bpf [OPTION...] --read FILE [--from TIME] [--to TIME]\n",
    .summary = "Shows who is doing I/O, and whether that is the disk or only the page cache, a\n"
               "socket, a pipe or a terminal. Short-lived processes are included.\n",
    .options = option_table,
    .examples = "iotop-bpf                          the full screen; ? lists its keys\n"
                "iotop-bpf -botqqq -n 3 -d 1        three intervals of text, as with iotop\n"
                "iotop-bpf --by file -p 812         the files that one process uses\n"
                "iotop-bpf -b -n 1 --lifetime -p 812  its totals so far, at once\n"
                "iotop-bpf --json --output io.json -- make   every process of a build\n"
                "iotop-bpf --read stacks.db --from -15m      who it was, from the recorder\n"
                "iotop-bpf --prometheus 127.0.0.1:9745       counters by command\n",
};

struct iotop_parser {
    struct cli cli;
    struct options *options;
    bool wants_batch, has_view;
};

static int add_user(struct iotop_parser *parser, const char *name)
{
    struct options *options = parser->options;
    const struct passwd *user = getpwnam(name);
    uint64_t uid = user ? user->pw_uid : 0;

    if (!user && (parse_u64(name, &uid) || uid >= UINT32_MAX))
        return cli_usage_error(&parser->cli, "there is no user '%s'", name);
    if (ARRAY_RESERVE(options->uids, options->uid_capacity, options->uid_count + 1)) {
        parser->cli.exit_status = EXIT_FAILURE;
        return log_no_memory();
    }
    options->uids[options->uid_count++] = (uid_t)uid;
    return 0;
}

static int add_users(struct iotop_parser *parser)
{
    for (const char *at = parser->cli.value;; at++) {
        char name[256];
        size_t length = strcspn(at, ",");

        *(char *)mempcpy(name, at, min_u64(length, sizeof(name) - 1)) = '\0';
        at += length;

        int error = add_user(parser, name);
        if (error || !*at)
            return error;
    }
}

static int set_view(struct iotop_parser *parser, int kind)
{
    if (parser->has_view && (int)parser->options->view != kind)
        return cli_usage_error(&parser->cli, "rows cannot be both by %s and by %s",
                               view_names[parser->options->view], view_names[kind]);
    parser->has_view = true;
    parser->options->view = kind;
    return 0;
}

static int set_format(struct iotop_parser *parser, enum iotop_format format)
{
    if (parser->options->format != FORMAT_SCREEN && parser->options->format != format)
        return cli_usage_error(&parser->cli, "give only one of --json and --csv");
    parser->options->format = format;
    return 0;
}

static int set_sort(struct iotop_parser *parser)
{
    parser->options->selection.sort = column_find(parser->cli.value);
    if (parser->options->selection.sort != COLUMN_COUNT)
        return 0;
    return cli_usage_error(&parser->cli,
                           "--sort takes a column's title or JSON name, such as read, disk-w, p99 "
                           "or write_bytes, not '%s'",
                           parser->cli.value);
}

static bool *flag_of(struct iotop_parser *parser, int id)
{
    struct row_selection *selection = &parser->options->selection;

    switch (id) {
    case 'b':
        return &parser->wants_batch;
    case 'o':
        return &selection->only_active;
    case 'a':
        return &selection->is_total;
    case 'c':
        return &selection->has_full_titles;
    case 'k':
        return &selection->in_kilobytes;
    case 't':
        return &parser->options->has_timestamps;
    case OPTION_LIFETIME:
        return &selection->has_lifetime;
    case OPTION_REVERSE:
        return &selection->is_reversed;
    default:
        return NULL;
    }
}

static int take_option(struct iotop_parser *parser, int id)
{
    struct options *options = parser->options;
    struct cli *cli = &parser->cli;
    bool *flag = flag_of(parser, id);
    uint64_t number = 0;
    int error, choice;

    if (flag) {
        *flag = true;
        return 0;
    }
    switch (id) {
    case 'u':
        return add_users(parser);
    case 'n':
        return cli_number(cli, 1, INT64_MAX, &options->iterations);
    case 'd':
        return cli_duration(cli, LEAST_INTERVAL_NS, &options->interval_ns);
    case 'q':
        options->quietness++;
        return 0;
    case 'P':
    case OPTION_THREADS:
        return set_view(parser, id == 'P' ? BY_PROCESS : BY_THREAD);
    case OPTION_BY:
        error = cli_choice(cli, view_names, &choice);
        return error ? error : set_view(parser, choice);
    case OPTION_SORT:
        return set_sort(parser);
    case OPTION_ROWS:
        error = cli_number(cli, 1, INT32_MAX, &number);
        options->selection.max_rows = number;
        return error;
    case OPTION_JSON:
    case OPTION_CSV:
        return set_format(parser, id == OPTION_JSON ? FORMAT_JSON : FORMAT_CSV);
    case OPTION_OUTPUT:
        options->output = cli->value;
        return 0;
    case OPTION_READ:
        options->recording = cli->value;
        return 0;
    case OPTION_FROM:
    case OPTION_TO:
        *(id == OPTION_FROM ? &options->from : &options->to) = cli->value;
        return 0;
    case OPTION_PROMETHEUS:
        options->serves_metrics = true;
        if (listen_parse(cli->value, &options->metrics_address))
            return cli_usage_error(cli, "--prometheus takes " LISTEN_SYNTAX ", not '%s'",
                                   cli->value);
        return 0;
    case OPTION_BUFFER:
        return cli_size(cli, LEAST_RING_BYTES, RING_MOST_BYTES, &options->ring_bytes);
    case OPTION_MAX_FILES:
        error = cli_number(cli, 1, MOST_FILES, &number);
        options->max_files = (uint32_t)number;
        return error;
    default:
        return target_options_take(&options->targets, cli, id);
    }
}

static void choose_format(struct iotop_parser *parser)
{
    struct options *options = parser->options;

    /* A series for each PID or path would soon use up the limit. */
    options->metrics_view =
        view_has_pids(options->view) || options->view == BY_FILE ? BY_COMMAND : options->view;
    if (options->format != FORMAT_SCREEN)
        return;
    if (parser->wants_batch || options->has_timestamps || options->quietness || options->output)
        options->format = FORMAT_TEXT;
    else if (options->serves_metrics)
        options->format = FORMAT_NONE;
    else
        options->format = terminal_is_usable() ? FORMAT_SCREEN : FORMAT_TEXT;
}

static int check_playback(struct iotop_parser *parser)
{
    struct options *options = parser->options;
    struct when_context now = {.now_ns = clock_read_ns(CLOCK_REALTIME)};
    struct cli *cli = &parser->cli;
    int64_t from_ns, to_ns;
    const char *bad;

    if (options->targets.command || options->serves_metrics || options->selection.has_lifetime)
        return cli_usage_error(cli, "--read does not go with -- CMD, --prometheus or --lifetime");
    if (!view_is_recorded(options->view))
        return cli_usage_error(cli,
                               "a recording has no rows by %s; try process, command, user, cgroup "
                               "or device",
                               view_names[options->view]);
    if (options->interval_ns % NS_PER_SEC)
        return cli_usage_error(cli, "with --read, -d takes whole seconds");
    if (when_parse_range(options->from, options->to, &now, &from_ns, &to_ns, &bad))
        return cli_usage_error(cli, "'%s' is not a time such as " WHEN_EXAMPLES, bad);
    if (!column_is_recorded(options->selection.sort, options->view)) {
        log_warning("%s is not recorded, so rows are sorted by their disk bytes",
                    columns[options->selection.sort].name);
        options->selection.sort = COLUMN_IO;
    }
    return 0;
}

static int finish(struct iotop_parser *parser)
{
    struct options *options = parser->options;
    struct row_selection *selection = &options->selection;
    struct cli *cli = &parser->cli;

    if (cli->operand_count)
        return cli_usage_error(cli, "unexpected argument '%s': a command goes after --",
                               cli->operands[0]);
    choose_format(parser);
    if (options->format == FORMAT_NONE && parser->has_view &&
        options->view != options->metrics_view)
        return cli_usage_error(cli, "--prometheus labels by command, user, cgroup or device");
    if (selection->has_lifetime && !view_has_tasks(options->view))
        return cli_usage_error(cli, "the kernel keeps no --lifetime totals by %s",
                               view_names[options->view]);
    if ((selection->sort == COLUMN_USER && options->view == BY_USER) ||
        (selection->sort == COLUMN_FILE && options->view == BY_FILE))
        selection->sort = COLUMN_NAME;
    if (!column_applies(selection->sort, options->view, true))
        return cli_usage_error(cli, "rows by %s have no column %s", view_names[options->view],
                               columns[selection->sort].name);
    if (!column_applies(selection->sort, options->view, selection->has_lifetime))
        return cli_usage_error(cli, "--sort %s needs --lifetime", columns[selection->sort].name);
    if (target_options_finish(&options->targets, cli))
        return -EINVAL;
    if (options->recording)
        return check_playback(parser);
    if (!options->interval_ns)
        options->interval_ns = NS_PER_SEC;
    return options->from || options->to ? cli_usage_error(cli, "--from and --to need --read FILE")
                                        : 0;
}

bool options_parse(struct options *options, int argc, char **argv, int *exit_status)
{
    struct iotop_parser parser = {.options = options};
    int id;

    *options = (struct options){.selection.sort = COLUMN_IO, .max_files = DEFAULT_MAX_FILES};
    cli_init(&parser.cli, &command, argc, argv);
    while ((id = cli_next(&parser.cli)) >= 0 && !take_option(&parser, id))
        continue;

    bool goes_on = id == CLI_END && !finish(&parser);
    *exit_status = parser.cli.exit_status;
    return goes_on;
}

void options_release(struct options *options)
{
    target_options_free(&options->targets);
    free(options->uids);
}
