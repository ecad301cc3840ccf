/* The stacks of threads in long waits. Each is copied and unwound once, however long it lasts. */
#pragma once

#include "stacksample/capture/trace.h"

struct sleepers;

struct sleepers *sleepers_new(void);
void sleepers_free(struct sleepers *sleepers);

/* For a record of the scan. It lasts until the next call. NULL when memory is short. */
const struct trace *sleepers_trace(struct sleepers *sleepers, struct process *process,
                                   const struct sample_record *sample);
/* After each scan. */
void sleepers_sweep(struct sleepers *sleepers);
