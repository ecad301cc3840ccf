/*
 * The probes on user code, for -f and --lang. Functions that return an int explain a failure.
 *
 * A probe on a file is in every process that maps it, children included from their first
 * instruction, but it slows them all. So that is done only for an executable that no bystander is
 * running. Other probes are put in each process, and in a child as soon as its fork is seen.
 */
#pragma once

#include "core/launch.h"
#include "flow/options.h"

struct flow_bpf;
struct probes;

struct catalog;

/* Whether the options ask for any probe. */
bool probes_are_wanted(const struct flow_options *options);
/* Before the load, wanted or not: says which programs and maps are to be loaded. */
void probes_choose_programs(struct flow_bpf *bpf, const struct flow_options *options);
/* Before the load: finds what to probe, and configures `bpf`. `launch` may be NULL. */
struct probes *probes_new(const struct flow_options *options, struct flow_bpf *bpf,
                          const struct launch *launch);
/* Takes the probes off. */
void probes_free(struct probes *probes);

/* After tracer_attach(). */
int probes_attach(struct probes *probes);
/* Begins to take the probes off, and places no more. Any thread may call it. */
void probes_detach(struct probes *probes);
/* Follows forks and exits. */
void probes_take(struct probes *probes, const struct record *record, size_t size_bytes);

const struct function *probes_functions(const struct probes *probes, size_t *count);
/* For tree_use_catalog(). */
struct catalog *probes_catalog(struct probes *probes);
/* At the end: says what is still unsaid about their cost. */
void probes_report(struct probes *probes);
