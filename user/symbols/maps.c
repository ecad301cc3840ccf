#include "symbols/maps.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "core/file.h"
#include "symbols/foreign.h"

#define DELETED " (deleted)"
#define START_STACK_FIELD 28

void maps_trim_deleted(char *path)
{
    size_t length = strlen(path);

    if (length > strlen(DELETED) && !strcmp(path + length - strlen(DELETED), DELETED))
        path[length - strlen(DELETED)] = '\0';
}

static bool take_number(char **at, int base, char separator, uint64_t *value)
{
    char *end;

    *value = strtoull(*at, &end, base);
    if (end == *at || *end != separator)
        return false;
    *at = end + 1;
    return true;
}

static bool parse_any_line(char *line, struct mapping *mapping)
{
    uint64_t major, minor;
    char *at = line;

    *mapping = (struct mapping){0};
    if (!take_number(&at, 16, '-', &mapping->start) || !take_number(&at, 16, ' ', &mapping->end) ||
        strnlen(at, 5) < 5)
        return false;
    mapping->is_data = at[2] != 'x';
    at += 5;
    if (!take_number(&at, 16, ' ', &mapping->offset) || !take_number(&at, 16, ':', &major) ||
        !take_number(&at, 16, ' ', &minor))
        return false;
    mapping->device = makedev(major, minor);
    mapping->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    at[strcspn(at, "\n")] = '\0';
    maps_trim_deleted(at);
    mapping->path = at;
    return mapping->start < mapping->end;
}

bool maps_parse_line(char *line, struct mapping *mapping)
{
    return parse_any_line(line, mapping) && !mapping->is_data;
}

int maps_parse_all(char *text, mapping_visitor *visit, void *context)
{
    struct mapping mapping;
    int result = 0;

    for (char *line; !result && (line = strsep(&text, "\n"));)
        if (parse_any_line(line, &mapping))
            result = visit(context, &mapping);
    return result;
}

int maps_read(pid_t pid, mapping_visitor *visit, void *context)
{
    char path[32], *line = NULL;
    size_t capacity = 0;
    int result = 0;

    snprintf(path, sizeof(path), "/proc/%d/maps", pid);

    FILE *file = fopen(path, "re");
    if (!file)
        return -errno;
    for (struct mapping mapping; !result && getline(&line, &capacity, file) > 0;)
        if (maps_parse_line(line, &mapping))
            result = visit(context, &mapping);
    free(line);
    fclose(file);
    return result;
}

bool maps_is_same_program(pid_t pid, uint64_t start_stack)
{
    char stat[1024];
    const char *at =
        proc_read_text(pid, "stat", stat, sizeof(stat)) > 0 ? strrchr(stat, ')') : NULL;

    for (int field = 2; at && field < START_STACK_FIELD; field++)
        at = strchr(at + 1, ' ');
    return at && start_stack && strtoull(at, NULL, 10) == start_stack;
}

bool mapping_has_file(const struct mapping *mapping)
{
    return mapping->path[0] == '/' && mapping->inode;
}

/* Under overlayfs and btrfs, stat and the mapping name different devices for one file. */
static int keep_if_same(int fd, const struct mapping *mapping, bool checks_device)
{
    struct stat status;

    if (fd < 0)
        return fd;
    if (!fstat(fd, &status) && status.st_ino == mapping->inode &&
        (!checks_device || status.st_dev == mapping->device))
        return fd;
    close(fd);
    return -ESTALE;
}

static int open_in_root_of(const struct mapping *mapping, pid_t pid)
{
    int root_fd = foreign_root(pid);

    if (root_fd < 0)
        return root_fd;

    int fd = foreign_open(root_fd, mapping->path, FOREIGN_NO_LINKS);
    close(root_fd);
    return keep_if_same(fd, mapping, !pid);
}

int mapping_open(const struct mapping *mapping, pid_t pid)
{
    char path[80];

    snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
             mapping->end);

    int fd = keep_if_same(foreign_open_trusted(path), mapping, false);
    if (fd < 0)
        fd = open_in_root_of(mapping, pid);
    if (fd < 0) {
        snprintf(path, sizeof(path), "/proc/%d/exe", pid);
        fd = keep_if_same(foreign_open_trusted(path), mapping, true);
    }
    return fd < 0 ? open_in_root_of(mapping, 0) : fd;
}

int mapping_open_under(const struct mapping *mapping, int root_fd)
{
    return keep_if_same(foreign_open(root_fd, mapping->path, FOREIGN_NO_LINKS), mapping, false);
}
