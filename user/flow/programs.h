/* Chooses and configures the BPF programs that the options need. Each one costs time to load. */
#pragma once

#include "flow/options.h"

struct flow_bpf;

/* Before the load. */
void programs_choose(struct flow_bpf *bpf, const struct flow_options *options);
