#include "iotop/recorded_targets.h"

#include <stdio.h>

#include "core/cgroup_search.h"
#include "core/containers.h"
#include "core/log.h"

void recorded_targets_init(struct recorded_targets *targets, const struct target_options *options)
{
    *targets = (struct recorded_targets){.options = options};
    if (options->name)
        name_glob_compile(&targets->glob, options->name);
    near_start(&targets->near, options->name ?: options->unit ?: options->container ?: "");
}

/* What follows the directory `top` in `path`, or NULL. */
static const char *path_below(const char *path, const char *top)
{
    top += strspn(top, "/");
    path += strspn(path, "/");

    size_t length = strlen(top);
    while (length && top[length - 1] == '/')
        length--;
    return !length || (!strncmp(path, top, length) && strchr("/", path[length])) ? path + length
                                                                                 : NULL;
}

/* The recorded machine may have had the hierarchy in either place. */
static bool is_in_cgroup(const char *path, const char *wanted)
{
    return path_below(path, path_below(wanted, "/sys/fs/cgroup/unified")
                                ?: path_below(wanted, "/sys/fs/cgroup")
                                ?: wanted);
}

static bool is_container(struct recorded_targets *targets, const char *name)
{
    const char *wanted = targets->options->container;
    struct container container;

    /* crun and runc may give a cgroup the container's bare name. */
    if (!container_in_name(name, &container))
        return *name && !strcmp(name, wanted);
    near_consider(&targets->near, container.name, false);
    return !strcmp(container.name, wanted) || !strncmp(container.id, wanted, strlen(wanted));
}

static bool is_within(struct recorded_targets *targets, const char *path)
{
    const char *unit = targets->options->unit;
    char name[NAME_MAX + 1];

    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        snprintf(name, sizeof(name), "%.*s", (int)min_u64(length, NAME_MAX), path);
        if (unit ? cgroup_is_unit(name, unit, &targets->near) : is_container(targets, name))
            return true;
    }
    return false;
}

bool recorded_targets_match(struct recorded_targets *targets,
                            const struct recording_process *process)
{
    const struct target_options *options = targets->options;

    if (options->name) {
        char name[PROCESS_NAME_BYTES];

        snprintf(name, sizeof(name), "%s", process->comm);
        near_consider(&targets->near, name, false);
        return name_glob_matches(&targets->glob, name);
    }
    if (options->cgroup)
        return is_in_cgroup(process->cgroup, options->cgroup);
    if (options->unit || options->container)
        return is_within(targets, process->cgroup);
    return !options->pid_count ||
           pid_is_listed(options->pids, options->pid_count, (pid_t)process->pid);
}

void recorded_targets_warn(const struct recorded_targets *targets)
{
    struct out advice = OUT_MEMORY;

    near_write(&targets->near, &advice);
    if (targets->options->container)
        out_str(&advice, "; most containers are recorded by ID alone, which --by cgroup shows");
    log_warning("no process that was recorded in this stretch matches%s", out_string(&advice));
    out_free(&advice);
}
