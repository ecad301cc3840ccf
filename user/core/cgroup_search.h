/* --unit and --container: finding a cgroup by what people call it. No daemon is asked. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "core/target_options.h"

/*
 * Gives its path below the root of the hierarchy. Returns 0 or a negative errno, which it explains
 * on stderr if `explains`.
 */
int cgroup_search(const struct target_options *options, char path[PATH_MAX], bool explains);
