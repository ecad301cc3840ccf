/* record --requests: an addon of the sampler that gives the recorder sums, and slow requests. */
#pragma once

#include "requests/engine.h"
#include "stacksample/recorder.h"

struct request_sampler;

/* Borrows both. NULL when memory is short. */
struct request_sampler *request_sampler_new(const struct target_options *targets,
                                            struct recorder *recorder, uint64_t least_ns);
/* After the sampler. */
void request_sampler_free(struct request_sampler *requests);

/* These take NULL for `requests`, and then do nothing, or switch the programs off. */
const struct stack_addon *request_sampler_addon(const struct request_sampler *requests);
int request_sampler_configure(struct request_sampler *requests, struct bpf_object *object,
                              struct request_config *config, struct waits_config *waits);
void request_sampler_take_stack(struct request_sampler *requests, const struct named_stack *stack);
void request_sampler_take_loss(struct request_sampler *requests, uint64_t mono_ns);
void request_sampler_use_stacks(struct request_sampler *requests, struct stacks *stacks);
/* After the sampler has stopped, and before the recorder does. */
void request_sampler_finish(struct request_sampler *requests, uint64_t mono_ns);
