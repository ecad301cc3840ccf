/* Finds Python among the targets' files, and how to see its functions begin. */
#pragma once

#include "probes/uprobes.h"

/*
 * Sets `set->file`, and adds the probes that are not USDT: on the RESUME opcode if it sets
 * `probes_resume`, and otherwise one that only raises a semaphore. Explains a failure.
 */
int python_choose_probes(const struct probe_files *files, struct probe_set *set,
                         bool *probes_resume);
