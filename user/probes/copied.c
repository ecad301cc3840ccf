#include "probes/copied.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "symbols/maps.h"

struct coverage {
    const struct probe_set *set;
    uint64_t inode;
    size_t probe_count;
    bool has_mappings, uses_file;
};

static int count_probes(void *context, const struct mapping *mapping)
{
    struct coverage *coverage = context;
    const struct probe_set *set = coverage->set;

    coverage->has_mappings = true;
    /* On an overlay the inode may be another, and in another root the path. */
    if (mapping->inode != coverage->inode && strcmp(mapping->path, probe_file_path(set->file)) != 0)
        return 0;
    coverage->uses_file |= mapping->inode == coverage->inode;
    for (size_t i = 0; i < set->count; i++)
        coverage->probe_count +=
            set->probes[i].offset - mapping->offset < mapping->end - mapping->start;
    return 0;
}

bool copied_misses_probes(const struct probe_set *set, pid_t pid)
{
    struct stat ours, theirs;
    char path[32];

    if (!set->count || set->usdt_name || fstat(set->file->fd, &ours))
        return false;
    pid = family_living_thread(pid, 0);
    snprintf(path, sizeof(path), "/proc/%d/exe", pid);

    struct coverage coverage = {.set = set,
                                .inode = ours.st_ino,
                                .uses_file = !stat(path, &theirs) && theirs.st_ino == ours.st_ino &&
                                             theirs.st_dev == ours.st_dev};
    return !maps_read(pid, count_probes, &coverage) && coverage.has_mappings &&
           coverage.uses_file && coverage.probe_count < set->count;
}
