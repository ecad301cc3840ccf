#include "core/target_options.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "core/array.h"
#include "core/log.h"

/* Blanks separate too, so that -p "$(pidof name)" works. */
#define PID_SEPARATORS ", \t\n"

static int add_pids(struct target_options *options, struct cli *cli)
{
    const char *at = cli->value + strspn(cli->value, PID_SEPARATORS);

    do {
        char *end;
        unsigned long pid = strtoul(at, &end, 10);

        if (!isdigit((unsigned char)*at) || !pid || pid > INT_MAX || !strchr(PID_SEPARATORS, *end))
            return cli_usage_error(cli, "-p takes process IDs such as 812 or 812,950, not '%s'",
                                   cli->value);
        if (ARRAY_RESERVE(options->pids, options->pid_capacity, options->pid_count + 1)) {
            cli->exit_status = EXIT_FAILURE;
            return log_no_memory();
        }
        options->pids[options->pid_count++] = (pid_t)pid;
        at = end + strspn(end, PID_SEPARATORS);
    } while (*at);
    return 0;
}

static int take_once(const char **value, struct cli *cli)
{
    if (*value)
        return cli_usage_error(cli, "--%s can be given only once", cli->current->name);
    *value = cli->value;
    return 0;
}

static int count_kinds(const struct target_options *options)
{
    return (options->pid_count > 0) + !!options->name + !!options->unit + !!options->container +
           !!options->cgroup + !!options->command;
}

bool target_options_name_any(const struct target_options *options)
{
    return count_kinds(options);
}

int target_options_take(struct target_options *options, struct cli *cli, int id)
{
    switch (id) {
    case 'p':
        return add_pids(options, cli);
    case OPTION_CGROUP:
        return take_once(&options->cgroup, cli);
    case OPTION_TARGET_NAME:
        return take_once(&options->name, cli);
    case OPTION_TARGET_UNIT:
        return take_once(&options->unit, cli);
    case OPTION_TARGET_CONTAINER:
        return take_once(&options->container, cli);
    case OPTION_NO_CHILDREN:
        options->no_children = true;
        return 0;
    case OPTION_RUN_AS:
        options->run_as = cli->value;
        return 0;
    default:
        return cli_usage_error(cli, "--%s does not apply here", cli->current->name);
    }
}

int target_options_finish(struct target_options *options, struct cli *cli)
{
    options->command = cli->command;
    if (options->command && !options->command[0])
        return cli_usage_error(cli, "a command must follow --");
    if (count_kinds(options) > 1)
        return cli_usage_error(
            cli, "give only one of -p, --name, --unit, --container, --cgroup and -- CMD");
    if (options->run_as && !options->command)
        return cli_usage_error(cli, "--run-as needs -- CMD");
    if (options->no_children && !options->command && !options->pid_count && !options->name)
        return cli_usage_error(cli, "--no-children needs -p, --name or -- CMD");
    return 0;
}

void target_options_free(struct target_options *options)
{
    free(options->pids);
    *options = (struct target_options){0};
}

bool pid_is_listed(const pid_t *pids, size_t count, pid_t pid)
{
    while (count--)
        if (pids[count] == pid)
            return true;
    return false;
}
