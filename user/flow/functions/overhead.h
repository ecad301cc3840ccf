/*
 * Watches what the probes cost, on a thread of its own, since the main one may be blocked on its
 * output. The cost is each site's hits times what a hit was measured to take.
 */
#pragma once

#include "flow/functions/catalog.h"
#include "probes/group.h"

struct overhead_options {
    const struct catalog *catalog;
    struct probe_site *sites; /* the kernel's table, mapped */
    struct probe_group *group;
    double limit_percent; /* of one CPU; 0 only warns */
    int mark_program_fd;  /* writes RECORD_PROBES_OFF */
};

struct overhead;

/* Borrows what the options point to. Explains a failure. */
struct overhead *overhead_start(const struct overhead_options *options);
/* Says what is still unsaid. NULL is allowed. */
void overhead_stop(struct overhead *overhead);
