/* Time off the CPU: sets up the programs of waits.bpf.h, and reports the waits that last. */
#pragma once

#include "bpf/stacksample/stacksample.h"
#include "stacks/pipeline.h"

struct wait_sampler {
    struct stack_addon addon;
    struct wait_state *state; /* the program's global; set before the object is loaded */
    struct bpf_program *scan_program;
    struct bpf_link *scan;
    struct stack_pipeline *pipeline;
    bool has_warned;
};

/* A bit for each enum wait_part that these modes need. */
uint8_t wait_parts_of_modes(unsigned modes);
void wait_sampler_init(struct wait_sampler *waits);
