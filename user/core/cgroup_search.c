#include "core/cgroup_search.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "core/cgroup.h"
#include "core/containers.h"
#include "core/log.h"
#include "core/near.h"

#define MOST_LISTED 5

/* A higher rank wins. */
enum match_rank {
    MATCH_NONE,
    MATCH_ID_PREFIX,
    MATCH_STOPPED,
    MATCH_RUNNING,
};

struct cgroup_search {
    const char *wanted;
    bool wants_unit;
    struct near_names near;

    char path[PATH_MAX], *found;
    enum match_rank rank;
    unsigned depth, count;
    struct out listed;
};

static bool is_unit(const char *name)
{
    static const char *const kinds[] = {".service", ".scope", ".slice", ".socket", ".mount"};
    const char *dot = strrchr(name, '.');

    for (size_t i = 0; dot && i < ARRAY_LEN(kinds); i++)
        if (!strcmp(dot, kinds[i]))
            return true;
    return false;
}

bool cgroup_is_unit(const char *name, const char *wanted, struct near_names *near)
{
    /* systemd puts this before a name that could be one of the cgroup's files. */
    name += *name == '_';
    if (!is_unit(name))
        return false;
    near_consider(near, name, false);

    size_t length = strlen(wanted);
    return !strncmp(name, wanted, length) && (!name[length] || !strcmp(name + length, ".service"));
}

static enum match_rank match_unit(struct cgroup_search *search, const char *name)
{
    return cgroup_is_unit(name, search->wanted, &search->near) ? MATCH_RUNNING : MATCH_NONE;
}

static enum match_rank match_container(struct cgroup_search *search, int directory,
                                       const char *name)
{
    struct container container;

    if (!container_of_cgroup(name, &container))
        return MATCH_NONE;
    near_consider(&search->near, container.name, false);
    if (strcmp(container.name, search->wanted) != 0)
        return strncmp(container.id, search->wanted, strlen(search->wanted)) ? MATCH_NONE
                                                                             : MATCH_ID_PREFIX;

    int events = openat(directory, "cgroup.events", O_RDONLY | O_CLOEXEC);
    bool is_running = cgroup_is_populated(events);
    if (events >= 0)
        close(events);
    return is_running ? MATCH_RUNNING : MATCH_STOPPED;
}

static void note_match(struct cgroup_search *search, enum match_rank rank, unsigned depth)
{
    /* The machine's own unit lies above those of its users and containers. */
    if (!search->wants_unit)
        depth = 0;
    if (rank > search->rank || (rank == search->rank && depth < search->depth)) {
        search->rank = rank;
        search->depth = depth;
        search->count = 0;
        search->listed.size_bytes = 0;
        memcpy(search->found, search->path, sizeof(search->path));
    }
    if (rank == search->rank && depth == search->depth && search->count++ < MOST_LISTED)
        out_printf(&search->listed, "%s%s", search->count > 1 ? ", " : "", search->path);
}

/* Closes `fd`. PATH_MAX bounds the depth. */
static void walk(struct cgroup_search *search, int fd, unsigned depth)
{
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    size_t length = strlen(search->path);

    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        const char *name = entry->d_name;

        if (entry->d_type != DT_DIR || *name == '.' || length + strlen(name) + 2 > PATH_MAX)
            continue;
        snprintf(search->path + length, PATH_MAX - length, "/%s", name);

        int child = openat(fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        enum match_rank rank =
            search->wants_unit ? match_unit(search, name) : match_container(search, child, name);
        if (rank) {
            note_match(search, rank, depth);
            close(child);
        } else {
            walk(search, child, depth + 1);
        }
    }
    if (directory)
        closedir(directory);
}

static void explain(struct cgroup_search *search)
{
    const char *kind = search->wants_unit ? "unit" : "container";

    if (!cgroup_root()) {
        log_error("--%s needs the cgroup v2 hierarchy, which is not mounted; use --name or -p",
                  kind);
    } else if (search->count) {
        log_error("--%s: '%s' fits %u cgroups (%s); give one to --cgroup", kind, search->wanted,
                  search->count, out_string(&search->listed));
    } else {
        near_write(&search->near, &search->listed);
        log_error("--%s: no running %s is called '%s'%s", kind, kind, search->wanted,
                  out_string(&search->listed));
    }
}

int cgroup_search(const struct target_options *options, char path[PATH_MAX], bool explains)
{
    struct cgroup_search search = {.wanted = options->unit ? options->unit : options->container,
                                   .wants_unit = options->unit,
                                   .found = path,
                                   .listed = OUT_MEMORY};

    near_start(&search.near, search.wanted);
    if (cgroup_root() && *search.wanted)
        walk(&search, open(cgroup_root(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), 0);
    if (search.count != 1 && explains)
        explain(&search);
    out_free(&search.listed);
    return search.count == 1 ? 0 : -ENOENT;
}
