/* The paths of cgroups, as /proc/PID/cgroup gives them, by their IDs. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct cgroup_names;

struct cgroup_names *cgroup_names_new(void);
void cgroup_names_free(struct cgroup_names *names);

/* `member` is a thread that was in it, and `id` may be 0. "" if unknown. Lasts until the next call.
 */
const char *cgroup_names_find(struct cgroup_names *names, uint64_t id, pid_t member);
