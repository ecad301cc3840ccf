/* The subcommands. Each takes its name as argv[0], and returns the exit status. */
#pragma once

#include "core/cli.h"

int capture_main(int argc, char **argv);
int record_main(int argc, char **argv);
int report_main(int argc, char **argv);
int diff_main(int argc, char **argv);

/* The long options that several of them have. */
enum {
    OPTION_MODE = CLI_FIRST_ID,
    OPTION_FORMAT,
    OPTION_TITLE,
    OPTION_BUFFER,
    OPTION_NO_JVM_ATTACH,
    OPTION_LINES,
    OPTION_NO_RUNTIMES,
    OPTION_COMM,
    FIRST_OWN_OPTION,
};
