#include "core/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "core/log.h"

#define SHORT_ID_LENGTH 12

static bool is_cgroup2(const char *path)
{
    struct statfs filesystem;

    return !statfs(path, &filesystem) && filesystem.f_type == CGROUP2_SUPER_MAGIC;
}

const char *cgroup_root(void)
{
    static const char *const places[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"};

    for (size_t i = 0; i < ARRAY_LEN(places); i++)
        if (is_cgroup2(places[i]))
            return places[i];
    return NULL;
}

int cgroup_open(const char *path, uint64_t *id)
{
    const char *root = cgroup_root(), *found = path;
    char below_root[PATH_MAX];
    struct stat status;

    if (!is_cgroup2(path) && root && *path) {
        snprintf(below_root, sizeof(below_root), "%s/%s", root, path);
        found = below_root;
    }
    if (!is_cgroup2(found)) {
        if (!root)
            log_error("--cgroup needs the cgroup v2 hierarchy, which is not mounted; use -p");
        else
            log_error("%s is not a cgroup of the v2 hierarchy; give a directory under %s", path,
                      root);
        return -ENOENT;
    }

    int fd = open(found, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status)) {
        int error = errno;

        log_error("cannot open the cgroup %s: %s", path, strerror(error));
        if (fd >= 0)
            close(fd);
        return -error;
    }
    *id = status.st_ino;
    return fd;
}

int cgroup_open_events(const char *path, uint64_t *id)
{
    char whole[PATH_MAX];
    struct stat status;

    snprintf(whole, sizeof(whole), "%s%s", cgroup_root(), path);

    int directory = open(whole, O_PATH | O_CLOEXEC);
    if (directory < 0)
        return -1;

    int fd =
        fstat(directory, &status) ? -1 : openat(directory, "cgroup.events", O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        *id = status.st_ino;
    close(directory);
    return fd;
}

static bool ends_with(const char *name, size_t length, const char *ending)
{
    return length > strlen(ending) &&
           !memcmp(name + length - strlen(ending), ending, strlen(ending));
}

/* ID, docker-ID.scope, libpod-ID, cri-containerd-ID.scope or PARENT:crio:ID; but not the monitor.
 */
const char *cgroup_container_id(const char *name, size_t length)
{
    if (ends_with(name, length, ".scope"))
        length -= strlen(".scope");
    if (length < CONTAINER_ID_LENGTH || memmem(name, length, "conmon", strlen("conmon")))
        return NULL;

    const char *id = name + length - CONTAINER_ID_LENGTH;
    if (id > name && id[-1] != '-' && id[-1] != ':')
        return NULL;
    return strspn(id, "0123456789abcdef") == CONTAINER_ID_LENGTH ? id : NULL;
}

const char *cgroup_label(const char *path, char label[CGROUP_LABEL_BYTES])
{
    const char *found = path;
    bool is_container = false;

    for (const char *name = path; *name; name += strspn(name, "/")) {
        size_t length = strcspn(name, "/");
        const char *id = cgroup_container_id(name, length);

        if (id || (!is_container &&
                   (ends_with(name, length, ".service") || ends_with(name, length, ".scope")))) {
            snprintf(label, CGROUP_LABEL_BYTES, "%.*s", id ? SHORT_ID_LENGTH : (int)length,
                     id ? id : name);
            is_container = id;
            found = label;
        }
        name += length;
    }
    return found;
}

bool cgroup_is_populated(int events_fd)
{
    char text[256] = "";

    return pread(events_fd, text, sizeof(text) - 1, 0) > 0 && strstr(text, "populated 1");
}
