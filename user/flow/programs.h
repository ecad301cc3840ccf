/* Chooses and configures the BPF programs that the options need. Each one costs time to load. */
#pragma once

#include "flow/options.h"

struct flow_bpf;

/* Before the load, and after the probes have been found. */
void programs_choose(struct flow_bpf *bpf, const struct flow_options *options);
/* Whether entries come late, and have to be put back in order. */
bool programs_defer_entries(const struct flow_bpf *bpf);
/* Just before the rings close: counts as lost the block completions that never reached us. */
void programs_count_missed(struct flow_bpf *bpf);

/* At the end. These return 0, or explain a failure. The first counts entries and exits. */
int programs_count_unsent(const struct flow_bpf *bpf, uint64_t *count);
int programs_read_sums(const struct flow_bpf *bpf, struct writer *table);
