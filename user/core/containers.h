/* Containers' names, from what their runtimes leave in files. A sick machine's daemon may hang. */
#pragma once

#include <stdbool.h>

#include "core/cgroup.h"

struct container {
    char id[CONTAINER_ID_LENGTH + 1]; /* empty if it has only a name */
    char name[256];                   /* empty if it is not known */
};

/* Whether a cgroup of this name, without its path, is a container's. */
bool container_of_cgroup(const char *cgroup_name, struct container *container);
/* The same from that name alone, with nothing read from the machine. */
bool container_in_name(const char *cgroup_name, struct container *container);
