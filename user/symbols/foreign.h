/*
 * Opens files whose names a traced process controls. Nothing but a regular file is ever opened for
 * reading, and no path leads out of the process's root. Each returns a descriptor or a negative
 * errno.
 */
#pragma once

#include <sys/types.h>

enum foreign_links {
    FOREIGN_NO_LINKS,
    FOREIGN_LINKS_IN_ROOT,
};

/* The root directory of a process or thread, or our own for 0. */
int foreign_root(pid_t pid);
/* An O_PATH descriptor for a file of any type. */
int foreign_locate(int root_fd, const char *path, enum foreign_links links);
int foreign_open(int root_fd, const char *path, enum foreign_links links);
/* For a path that we made ourselves, such as /proc/PID/exe. */
int foreign_open_trusted(const char *path);
