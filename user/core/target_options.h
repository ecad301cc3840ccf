/* The options that say what to trace. */
#pragma once

#include "core/cli.h"

#include <stddef.h>
#include <sys/types.h>

/* With no PIDs, cgroup or command, the target is the tool's PID namespace. Start it as zeroes. */
struct target_options {
    pid_t *pids; /* owned */
    size_t pid_count, pid_capacity;
    const char *cgroup;
    char **command;
    const char *run_as;
    bool no_children;
};

enum {
    OPTION_CGROUP = CLI_FIRST_CORE_ID,
    OPTION_NO_CHILDREN,
    OPTION_RUN_AS,
};

/* clang-format off */
#define TARGET_CLI_OPTIONS \
    {'p', "pid", "PID[,PID...]", "trace these processes and their descendants"}, \
    {OPTION_CGROUP, "cgroup", "PATH", "trace this cgroup and those below it"}, \
    {OPTION_NO_CHILDREN, "no-children", NULL, "leave the descendants out"}, \
    {OPTION_RUN_AS, "run-as", "USER", "run CMD as this user"}
/* clang-format on */

/* These two return 0, or print a usage error and return a negative errno. */
int target_options_take(struct target_options *options, struct cli *cli, int id);
/* After CLI_END: takes the command and checks the combination. Operands are the caller's. */
int target_options_finish(struct target_options *options, struct cli *cli);
void target_options_free(struct target_options *options);

bool pid_is_listed(const pid_t *pids, size_t count, pid_t pid);
