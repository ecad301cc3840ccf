/* Captures whole, named stacks from the kernel. Failures are explained on stderr. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "stacks/options.h"

#define SAMPLER_MAX_ADDONS (STACK_MAX_ADDONS - 2)

struct request_sampler;
struct stacksample_bpf;

struct sampler_options {
    struct target_options *targets;
    unsigned modes; /* a bit for each enum sample_mode; each gives samples of its own */
    unsigned hertz;
    uint64_t duration_ns; /* 0 for no limit */
    uint64_t ring_bytes;  /* 0 for the default */
    bool user_only, kernel_only, wants_lines, no_runtimes, no_jvm_attach;
    double max_overhead; /* of MODE_MEMORY, as a share of one CPU; 0 for no limit */
    bool defers_naming;  /* see struct stack_pipeline_options */
    bool command_stdout_to_stderr;
    struct stacks *stacks;                                /* borrowed */
    const struct stack_addon *addons[SAMPLER_MAX_ADDONS]; /* borrowed; any may be NULL */
    struct request_sampler *requests;                     /* borrowed; may be NULL */

    void *context;
    void (*sample)(void *context, const struct sample *sample);
    /* The rest may be NULL. This one sets globals before the load. */
    void (*configure)(void *context, struct stacksample_bpf *skeleton);
    /* Every stack, whatever its purpose, before the samples that are made of it. */
    void (*stack)(void *context, const struct named_stack *stack);
    /* A warning has already gone to stderr. */
    void (*lost)(void *context, uint64_t count, int64_t unix_ns);
    void (*warning)(void *context, const char *text);
};

struct sampler;

/* Attaches and lets CMD run. On failure it returns NULL and sets the status to exit with. */
struct sampler *sampler_start(const struct sampler_options *options, int *exit_status);
/* As tracer_poll(). Callbacks run in here, and may block for some seconds with no loss. */
bool sampler_poll(struct sampler *sampler, int timeout_ms);
uint64_t sampler_deferred_count(const struct sampler *sampler);
/* Delivers the last samples, and prints the line of samples, lost and truncated, with reasons. */
void sampler_stop(struct sampler *sampler);
void sampler_free(struct sampler *sampler);

/* Between polls: moves to another store, so that a long run can free the old one.
 * Not in MODE_MEMORY, whose samples come as their process or the capture ends. */
void sampler_use_stacks(struct sampler *sampler, struct stacks *stacks);
/* For the exit status. Until sampler_stop(), the tracer belongs to another thread. */
struct tracer *sampler_tracer(const struct sampler *sampler);
