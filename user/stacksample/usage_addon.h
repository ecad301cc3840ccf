/* Runs the meter of disk and memory use in the sampler's trace, and gives the recorder its results.
 */
#pragma once

#include "io/meter.h"
#include "stacksample/recorder.h"
#include "stacksample/sampler.h"

/* Start it as zeroes. */
struct usage_addon {
    struct stack_addon addon;
    struct meter *meter;
};

/* Gives what goes among the sampler's addons. */
const struct stack_addon *usage_addon_init(struct usage_addon *usage);
/* From the sampler's configure(). */
void usage_addon_configure(struct usage_addon *usage, struct stacksample_bpf *skeleton,
                           const struct target_options *targets, struct recorder *recorder);
/* After sampler_free(). */
void usage_addon_release(struct usage_addon *usage);
