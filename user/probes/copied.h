/* A uprobe is on a file, so it misses code that a process has copied, as for huge pages. */
#pragma once

#include "probes/uprobes.h"

/* Whether a process uses the set's file, but no longer maps some of the probed code from it. */
bool copied_misses_probes(const struct probe_set *set, pid_t pid);
