/*
 * Undoes what uprobes, ours or anyone's, do to a thread. The kernel steps a probed instruction in a
 * page of its own, and a return probe puts that page's address in place of a return address.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define UNWIND_PROBE_RETURNS 4

struct unwind_walk;

/* All zero for a thread that has never met a probe. */
struct unwind_probes {
    uint64_t trampoline;
    /* While an instruction is stepped: where it belongs, and where its copy is. */
    uint64_t stepped_pc, slot;
    /* The innermost return probes: the true address, and sp at the function's entry. */
    struct {
        uint64_t pc, sp;
    } returns[UNWIND_PROBE_RETURNS];
    /* Whether the process has a breakpoint in the byte before the pc, and at the pc. */
    bool follows_breakpoint, is_at_breakpoint;
};

/* Moves a new walk from the kernel's code back to the program's. */
void unwind_probes_leave(struct unwind_walk *walk);
/* The address that `pc`, of the frame that the walk is at, stands for. */
uint64_t unwind_probes_true_pc(const struct unwind_walk *walk, uint64_t pc);
bool unwind_probes_is_kernels(const struct unwind_probes *probes, uint64_t pc);
