/* Cgroups of the version 2 hierarchy. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Where the hierarchy is mounted, or NULL. */
const char *cgroup_root(void);
/*
 * Opens a cgroup named by its directory, or by its path as in /proc/PID/cgroup. Returns the
 * descriptor, or explains on stderr and returns a negative errno.
 */
int cgroup_open(const char *path, uint64_t *id);

#define CGROUP_LABEL_BYTES 256
#define CONTAINER_ID_LENGTH 64

/* The container's whole ID within one name of a cgroup's path, or NULL. It is not terminated. */
const char *cgroup_container_id(const char *name, size_t length);
/*
 * What people call the cgroup at `path`: its container's short ID, or else its systemd unit, or
 * else the path itself. It reads nothing from the machine. Returns `label` or `path`.
 */
const char *cgroup_label(const char *path, char label[CGROUP_LABEL_BYTES]);

/* Opens cgroup.events by the path below the root. Returns -1 in silence if it cannot. */
int cgroup_open_events(const char *path, uint64_t *id);
/* Reads an open cgroup.events. A cgroup that was removed is not populated. */
bool cgroup_is_populated(int events_fd);
