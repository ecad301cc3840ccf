/* Cgroups of the version 2 hierarchy. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Where the hierarchy is mounted, or NULL. */
const char *cgroup_root(void);
/*
 * Opens a cgroup named by its directory, or by its path as in /proc/PID/cgroup. Returns the
 * descriptor, or explains on stderr and returns a negative errno.
 */
int cgroup_open(const char *path, uint64_t *id);
/* Reads an open cgroup.events. A cgroup that was removed is not populated. */
bool cgroup_is_populated(int events_fd);
