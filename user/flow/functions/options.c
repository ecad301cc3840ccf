#include "flow/functions/options.h"

#include <stdlib.h>
#include <string.h>

#include "core/array.h"
#include "core/log.h"

static int take_usdt(struct function_options *options, struct cli *cli)
{
    if (!strchr(cli->value, ':'))
        return cli_usage_error(cli, "--usdt needs PROVIDER:NAME, such as 'postgresql:query__*'");
    if (ARRAY_RESERVE(options->usdt, options->usdt_capacity, options->usdt_count + 1)) {
        cli->exit_status = EXIT_FAILURE;
        return log_no_memory();
    }
    options->usdt[options->usdt_count++] = cli->value;
    return 0;
}

static int take_percent(struct function_options *options, struct cli *cli)
{
    char *end;
    double percent = strtod(cli->value, &end);

    if (!(percent > 0 && percent <= 1e6) || (*end && strcmp(end, "%") != 0))
        return cli_usage_error(cli, "--max-overhead needs a percentage of one CPU, such as 5");
    options->max_overhead_percent = percent;
    return 0;
}

int function_options_take(struct function_options *options, struct cli *cli, int id)
{
    int choice = 0, error;

    switch (id) {
    case OPTION_ARGS:
        options->wants_args = true;
        return 0;
    case OPTION_USDT:
        return take_usdt(options, cli);
    case OPTION_MAX_OVERHEAD:
        return take_percent(options, cli);
    default:
        error = cli_choice(cli, (const char *[]){"safe", "fast", NULL}, &choice);
        options->has_fast_returns = choice == 1;
        return error;
    }
}

int function_options_finish(const struct function_options *options, struct cli *cli,
                            bool has_patterns, bool has_language)
{
    if (options->wants_args && !has_patterns && !options->usdt_count)
        return cli_usage_error(cli, "--args needs -f");
    if (options->has_fast_returns && !has_patterns)
        return cli_usage_error(cli, "--returns needs -f");
    if (options->max_overhead_percent > 0 && !has_patterns && !has_language && !options->usdt_count)
        return cli_usage_error(cli, "--max-overhead limits the probes of -f, --lang and --usdt");
    return 0;
}

void function_options_free(struct function_options *options)
{
    free(options->usdt);
}
