/* Finds Perl among the targets' binaries, or explains why it cannot be followed. */
#pragma once

#include "bpf/flow/flow.h"
#include "bpf/runtimes/perl/layout.h"
#include "probes/uprobes.h"

/* Sets `set->file`, adds the probes, and returns 0 or a negative errno. */
int perl_find(const struct probe_files *binaries, struct probe_set *set,
              struct perl_layout *layout);
