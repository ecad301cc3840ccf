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

bool cgroup_is_populated(int events_fd)
{
    char text[256] = "";

    return pread(events_fd, text, sizeof(text) - 1, 0) > 0 && strstr(text, "populated 1");
}
