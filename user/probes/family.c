#include "probes/family.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "core/array.h"
#include "core/cgroup.h"
#include "core/file.h"
#include "core/table.h"

#define MAX_GENERATIONS 1024

static pid_t next_process(DIR *processes)
{
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

        if (pid && pid != getpid())
            return pid;
    }
    return 0;
}

static int add(struct family *family, pid_t pid)
{
    if (ARRAY_RESERVE(family->pids, family->capacity, family->count + 1))
        return -ENOMEM;
    family->pids[family->count++] = pid;
    return 0;
}

static int read_parents(struct table *parents)
{
    DIR *processes = opendir("/proc");
    int error = 0;

    for (pid_t pid; !error && (pid = next_process(processes));) {
        char status[512];
        pid_t *parent = table_insert(parents, &pid);

        proc_read_text(pid, "status", status, sizeof(status));
        if (parent)
            *parent = (pid_t)proc_field(status, "PPid");
        else
            error = -ENOMEM;
    }
    if (processes)
        closedir(processes);
    return error;
}

static bool descends_from(const struct table *parents, pid_t pid,
                          const struct target_options *targets)
{
    const pid_t *ancestor = &pid;

    for (int i = 0; i < MAX_GENERATIONS && (ancestor = table_find(parents, ancestor)); i++)
        if (pid_is_listed(targets->pids, targets->pid_count, *ancestor))
            return true;
    return false;
}

static int add_members(struct family *family, const char *path)
{
    FILE *members = fopen(path, "re");
    int error = 0;

    for (char line[32]; !error && members && fgets(line, sizeof(line), members);) {
        pid_t pid = (pid_t)strtol(line, NULL, 10);

        /* One outside our PID namespace is listed as 0. */
        error = pid && pid != getpid() ? add(family, pid) : 0;
    }
    if (members)
        fclose(members);
    return error;
}

static int add_cgroup(struct family *family, const char *cgroup)
{
    char path[PATH_MAX];
    uint64_t id;
    int fd = cgroup_open(cgroup, &id), error = 0;

    if (fd < 0)
        return 0;
    snprintf(path, sizeof(path), "/proc/self/fd/%d/.", fd);

    FTS *walk = fts_open((char *[]){path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    for (const FTSENT *entry; !error && walk && (entry = fts_read(walk));)
        if (!strcmp(entry->fts_name, "cgroup.procs"))
            error = add_members(family, entry->fts_path);
    if (walk)
        fts_close(walk);
    close(fd);
    return error;
}

int family_find(struct family *family, const struct target_options *targets)
{
    int error = 0;

    family->count = 0;
    if (targets->cgroup)
        return add_cgroup(family, targets->cgroup);
    for (size_t i = 0; !error && i < targets->pid_count; i++)
        if (!pid_is_listed(family->pids, family->count, targets->pids[i]))
            error = add(family, targets->pids[i]);
    if (error || !targets->pid_count || targets->no_children)
        return error;

    struct table *parents = table_new(sizeof(pid_t), sizeof(pid_t));
    error = parents ? read_parents(parents) : -ENOMEM;
    for (struct table_cursor at = {0}; !error && table_next(parents, &at);) {
        pid_t pid = *(const pid_t *)at.key;

        if (!pid_is_listed(targets->pids, targets->pid_count, pid) &&
            descends_from(parents, pid, targets))
            error = add(family, pid);
    }
    table_free(parents);
    return error;
}

bool family_shares_executable(const struct family *family, int fd)
{
    struct stat ours;
    bool is_shared = fstat(fd, &ours);
    DIR *processes = opendir("/proc");

    for (pid_t pid; !is_shared && (pid = next_process(processes));) {
        struct statx theirs;
        char path[64];

        snprintf(path, sizeof(path), "/proc/%d/exe", pid);
        /* Without the flag this could hang on a dead network file system. */
        is_shared = !statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, &theirs) &&
                    theirs.stx_ino == ours.st_ino &&
                    makedev(theirs.stx_dev_major, theirs.stx_dev_minor) == ours.st_dev &&
                    !pid_is_listed(family->pids, family->count, pid);
    }
    if (processes)
        closedir(processes);
    return is_shared;
}

static bool has_memory(pid_t tid)
{
    char sizes[32];

    return proc_read_text(tid, "statm", sizes, sizeof(sizes)) > 0 && sizes[0] != '0';
}

pid_t family_living_thread(pid_t pid, pid_t ended)
{
    char path[32];
    pid_t tid;

    if (pid != ended && has_memory(pid))
        return pid;
    snprintf(path, sizeof(path), "/proc/%d/task", pid);

    DIR *threads = opendir(path);
    while ((tid = next_process(threads)) && (tid == ended || !has_memory(tid)))
        continue;
    if (threads)
        closedir(threads);
    return tid ? tid : ended ? ended : pid;
}
