#include "process/cgroup_names.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/cgroup.h"
#include "core/file.h"
#include "core/table.h"
#include "symbols/maps.h"

#define MAX_NAMES 2048
/* The kernel's FILEID_KERNFS. */
#define HANDLE_TYPE 0xfe

struct cgroup_names {
    struct table *by_id; /* -> char * */
    const char *root;
    char text[PATH_MAX];
};

struct cgroup_names *cgroup_names_new(void)
{
    struct cgroup_names *names = calloc(1, sizeof(*names));

    if (!names)
        return NULL;
    names->root = cgroup_root();
    names->by_id = table_new(sizeof(uint64_t), sizeof(char *));
    if (names->by_id)
        return names;
    free(names);
    return NULL;
}

static void forget_all(struct cgroup_names *names)
{
    for (struct table_cursor at = {0}; table_next(names->by_id, &at);)
        free(*(char **)at.value);
    table_clear(names->by_id);
}

void cgroup_names_free(struct cgroup_names *names)
{
    if (!names)
        return;
    forget_all(names);
    table_free(names->by_id);
    free(names);
}

/* An ID is a file handle, which works after the members have exited or moved. */
static const char *read_by_id(struct cgroup_names *names, uint64_t id)
{
    _Alignas(struct file_handle) char room[sizeof(struct file_handle) + sizeof(id)];
    struct file_handle *handle = (void *)room;
    int root_fd = names->root ? open(names->root, O_RDONLY | O_CLOEXEC) : -1;
    char link[32];

    if (root_fd < 0)
        return NULL;
    handle->handle_bytes = sizeof(id);
    handle->handle_type = HANDLE_TYPE;
    memcpy(handle->f_handle, &id, sizeof(id));

    int fd = open_by_handle_at(root_fd, handle, O_PATH | O_CLOEXEC);
    close(root_fd);
    if (fd < 0)
        return NULL;
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

    ssize_t length = readlink(link, names->text, sizeof(names->text) - 1);
    size_t root_length = strlen(names->root);
    close(fd);
    names->text[length > 0 ? length : 0] = '\0';
    maps_trim_deleted(names->text);
    if (strncmp(names->text, names->root, root_length) != 0)
        return NULL;
    return names->text[root_length] ? names->text + root_length : "/";
}

static const char *read_from_member(struct cgroup_names *names, pid_t member)
{
    if (proc_read_text(member, "cgroup", names->text, sizeof(names->text)) <= 0)
        return NULL;
    for (char *rest = names->text, *line; (line = strsep(&rest, "\n"));)
        if (!strncmp(line, "0::", 3))
            return line + 3;
    return "";
}

const char *cgroup_names_find(struct cgroup_names *names, uint64_t id, pid_t member)
{
    char **known = table_find(names->by_id, &id);

    if (known && *known)
        return *known;

    const char *path = id ? read_by_id(names, id) : NULL;
    if (!path)
        path = read_from_member(names, member);
    if (!path || !id)
        return path ? path : "";
    if (table_count(names->by_id) >= MAX_NAMES)
        forget_all(names);
    known = table_insert(names->by_id, &id);
    if (known)
        *known = strdup(path);
    return path;
}
