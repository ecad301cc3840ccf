/* --unit and --container: finding a cgroup by what people call it. No daemon is asked. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "core/near.h"
#include "core/target_options.h"

/* Whether one name in a cgroup's path is the wanted unit's. Any unit's is offered to `near`. */
bool cgroup_is_unit(const char *name, const char *wanted, struct near_names *near);

/*
 * Gives its path below the root of the hierarchy. Returns 0 or a negative errno, which it explains
 * on stderr if `explains`.
 */
int cgroup_search(const struct target_options *options, char path[PATH_MAX], bool explains);
