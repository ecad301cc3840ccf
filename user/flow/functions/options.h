/* The options of function tracing, beside -f and --lang. */
#pragma once

#include "core/cli.h"

#include <stddef.h>

/* Start it as zeroes. */
struct function_options {
    const char **usdt; /* the array is owned */
    size_t usdt_count, usdt_capacity;
    double max_overhead_percent; /* 0 for no limit */
    bool wants_args, has_fast_returns;
};

enum {
    OPTION_ARGS = CLI_FIRST_ID + 100,
    OPTION_USDT,
    OPTION_MAX_OVERHEAD,
    OPTION_RETURNS,
};

/* clang-format off */
#define FUNCTION_CLI_OPTIONS \
    {OPTION_ARGS, "args", NULL, "show the arguments and results of -f functions"}, \
    {OPTION_USDT, "usdt", "PROVIDER:NAME", "show these static probes too; may be repeated"}, \
    {OPTION_MAX_OVERHEAD, "max-overhead", "PERCENT", "take off probes that cost more of a CPU"}, \
    {OPTION_RETURNS, "returns", "safe|fast", "fast can crash the target (default: safe)"}
/* clang-format on */

/* These two return 0, or print a usage error and return a negative errno. */
int function_options_take(struct function_options *options, struct cli *cli, int id);
int function_options_finish(const struct function_options *options, struct cli *cli,
                            bool has_patterns, bool has_language);
void function_options_free(struct function_options *options);
