/* What a hit costs on this machine, measured with probes on code of our own. */
#pragma once

#include "probes/sites.h"

struct bpf_program;

/* The cookie of those probes, which the program should ignore. */
#define COST_COOKIE 0xffffffffU

struct probe_costs {
    uint32_t trap_ns[TRAP_KINDS];
};

/*
 * After the load. It takes a few milliseconds. Returns 0 or a negative errno, and does not say why.
 * Call uprobes_finish_detaching(), or probe_group_free(), before the program is unloaded.
 */
int probe_costs_measure(struct bpf_program *program, struct probe_costs *costs);
