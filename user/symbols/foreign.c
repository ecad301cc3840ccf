#include "symbols/foreign.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel gives up on ".." when any rename or mount races with it. */
#define RESOLVE_ATTEMPTS 4

static int fd_or_error(long fd)
{
    return fd < 0 ? -errno : (int)fd;
}

int foreign_root(pid_t pid)
{
    char path[32] = "/";

    if (pid)
        snprintf(path, sizeof(path), "/proc/%d/root", pid);
    return fd_or_error(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

int foreign_locate(int root_fd, const char *path, enum foreign_links links)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS |
                                      (links == FOREIGN_NO_LINKS ? RESOLVE_NO_SYMLINKS : 0)};
    int fd = -EAGAIN;

    for (int attempt = 0; fd == -EAGAIN && attempt < RESOLVE_ATTEMPTS; attempt++)
        fd = fd_or_error(syscall(SYS_openat2, root_fd, path, &how, sizeof(how)));
    return fd;
}

/* Merely opening a device can act on it, so the type is checked first. Closes `path_fd`. */
static int open_if_regular(int path_fd)
{
    struct stat status;
    char path[32];
    int fd = -EINVAL;

    if (path_fd < 0)
        return path_fd;
    snprintf(path, sizeof(path), "/proc/self/fd/%d", path_fd);
    if (!fstat(path_fd, &status) && S_ISREG(status.st_mode))
        fd = fd_or_error(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    close(path_fd);
    return fd;
}

int foreign_open(int root_fd, const char *path, enum foreign_links links)
{
    return open_if_regular(foreign_locate(root_fd, path, links));
}

int foreign_open_trusted(const char *path)
{
    return open_if_regular(fd_or_error(open(path, O_PATH | O_CLOEXEC)));
}
