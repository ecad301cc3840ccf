#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether each of the `count` possible CPUs is online now. The caller frees it. NULL sets errno. */
bool *cpus_online(size_t *count);
/* How many this thread may run on. */
size_t cpus_allowed_count(void);
