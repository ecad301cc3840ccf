/*
 * Undoes what uprobes, ours or anyone's, do to a thread. The kernel steps a probed instruction in a
 * page of its own, and a return probe puts that page's address in place of a return address.
 */
#pragma once

#include "symbols/unwind_walk.h"

/* Moves a new walk from the kernel's code back to the program's. */
void unwind_probes_leave(struct unwind_walk *walk);
/* The address that `pc`, of the frame that the walk is at, stands for. */
uint64_t unwind_probes_true_pc(const struct unwind_walk *walk, uint64_t pc);
bool unwind_probes_is_kernels(const struct unwind_probes *probes, uint64_t pc);
