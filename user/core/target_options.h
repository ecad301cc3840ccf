/* The options that say what to trace. */
#pragma once

#include "core/cli.h"

#include <stddef.h>
#include <sys/types.h>

/*
 * With no target at all, it is the tool's PID namespace. Start it as zeroes. Once a trace is set
 * up, `pids` holds the processes that have the `name` now, and `cgroup` is that of a unit or
 * container.
 */
struct target_options {
    pid_t *pids; /* owned */
    size_t pid_count, pid_capacity;
    const char *cgroup;
    const char *name, *unit, *container;
    char **command;
    const char *run_as;
    bool no_children;
};

enum {
    OPTION_CGROUP = CLI_FIRST_CORE_ID,
    OPTION_NO_CHILDREN,
    OPTION_RUN_AS,
    OPTION_TARGET_NAME,
    OPTION_TARGET_UNIT,
    OPTION_TARGET_CONTAINER,
};

/* clang-format off */
#define TARGET_CLI_OPTIONS \
    {'p', "pid", "PID[,PID...]", "trace these processes and their descendants"}, \
    {OPTION_TARGET_NAME, "name", "GLOB", "trace the processes of this name, now and later"}, \
    {OPTION_TARGET_UNIT, "unit", "NAME", "trace this systemd unit, through restarts"}, \
    {OPTION_TARGET_CONTAINER, "container", "ID|NAME", "trace this container, through restarts"}, \
    {OPTION_CGROUP, "cgroup", "PATH", "trace this cgroup and those below it"}, \
    {OPTION_NO_CHILDREN, "no-children", NULL, "leave the descendants out"}, \
    {OPTION_RUN_AS, "run-as", "USER", "run CMD as this user"}
/* clang-format on */

/* These two return 0, or print a usage error and return a negative errno. */
int target_options_take(struct target_options *options, struct cli *cli, int id);
/* After CLI_END: takes the command and checks the combination. Operands are the caller's. */
int target_options_finish(struct target_options *options, struct cli *cli);
/* False if the target is the whole PID namespace. */
bool target_options_name_any(const struct target_options *options);
void target_options_free(struct target_options *options);

bool pid_is_listed(const pid_t *pids, size_t count, pid_t pid);
