/* Chooses and configures the BPF programs that the options need. Each one costs time to load. */
#pragma once

#include "flow/options.h"

struct flow_bpf;

/* Before the load. */
void programs_choose(struct flow_bpf *bpf, const struct flow_options *options);
/* Just before the rings close: counts as lost the block completions that never reached us. */
void programs_count_missed(struct flow_bpf *bpf);
