/* Before the load: decides what the options ask to be probed, and configures the BPF object. */
#pragma once

#include "core/launch.h"
#include "flow/functions/catalog.h"
#include "flow/options.h"
#include "probes/group.h"

struct flow_bpf;

struct probe_choice {
    const struct flow_options *options;
    struct flow_bpf *bpf;
    const struct launch *launch; /* may be NULL */

    struct family family;
    struct probe_files files;
    struct catalog catalog;
    struct probe_group *group;
};

/* The first three fields are the caller's to set, and the rest start as zeroes. Explains a failure.
 */
int probe_choice_make(struct probe_choice *choice);
/* Takes the probes off. */
void probe_choice_clear(struct probe_choice *choice);
