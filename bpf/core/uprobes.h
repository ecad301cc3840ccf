/* What uprobes, ours or anyone's, have done to a thread. The unwinder undoes it. */
#pragma once

#include "bpf/core/core.h"

#define UNWIND_PROBE_RETURNS 8

/* All zero for a thread that has never met a probe. */
struct unwind_probes {
    __u64 trampoline;
    /* While an instruction is stepped: where it belongs, and where its copy is. */
    __u64 stepped_pc, slot;
    /* The innermost return probes: the true address, and sp at the function's entry. */
    struct {
        __u64 pc, sp;
    } returns[UNWIND_PROBE_RETURNS];
    /* Whether the process has a breakpoint in the byte before the pc, and at the pc. */
    __u32 follows_breakpoint, is_at_breakpoint;
};
