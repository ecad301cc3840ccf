/* Option parsing and --help, both from one table. -h, -V and --verbose come with every command. */
#pragma once

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/util.h"

#define EXIT_USAGE 2

/* What cli_next() returns besides an option's id. */
enum {
    CLI_END = -1,  /* no more options: see `operands` and `command` */
    CLI_EXIT = -2, /* help or an error was printed: exit with `exit_status` */
};

/* Ids below 128 are short options. The core's own long options lie between the two below. */
#define CLI_FIRST_CORE_ID 256
#define CLI_FIRST_ID 300

struct cli_option {
    int id;
    const char *name;     /* the long form; every option has one */
    const char *argument; /* as --help names it; NULL for a flag */
    const char *help;     /* NULL marks another spelling of the option before it */
};

struct cli_command {
    const char *name;  /* with the subcommand, if any: "stacksample record" */
    const char *usage; /* whole lines, one for each form */
    const char *summary;
    const struct cli_option *options; /* ends with an id of 0 */
    const char *examples;             /* whole lines */
};

#define CLI_MAX_OPTIONS 64

struct cli {
    const char *value; /* the argument of the option just returned */
    char **operands;   /* after CLI_END: the words that were not options, and a NULL */
    int operand_count;
    char **command; /* the words after "--", and a NULL; or NULL if there was no "--" */
    int exit_status;

    const struct cli_command *spec;
    const struct cli_option *current;
    int argc;
    char **argv;
    char short_options[2 * CLI_MAX_OPTIONS + 3];
    struct option long_options[CLI_MAX_OPTIONS + 1];
};

/* Also names the command in messages, and makes a closed pipe an error code and not a signal. */
void cli_init(struct cli *cli, const struct cli_command *spec, int argc, char **argv);
int cli_next(struct cli *cli);

/* Prints the message with a pointer to --help, and returns -EINVAL. */
int cli_usage_error(struct cli *cli, const char *format, ...) PRINTF_LIKE(2, 3);

/* These parse the current option's value. They return 0, or explain and return -EINVAL. */
int cli_number(struct cli *cli, uint64_t least, uint64_t most, uint64_t *value);
int cli_duration(struct cli *cli, uint64_t least_ns, uint64_t *duration_ns);
int cli_size(struct cli *cli, uint64_t least_bytes, uint64_t most_bytes, uint64_t *size_bytes);
/* `names` ends with NULL. */
int cli_choice(struct cli *cli, const char *const *names, int *index);
