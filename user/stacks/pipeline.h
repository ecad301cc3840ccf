/*
 * Turns the stacks that BPF programs ask for (bpf/stacks/stacks.bpf.h) into named frames.
 *
 *     rings -> draining thread -> unwinding thread -> the caller's thread, which names
 *
 * The first does nothing that can block. The second follows processes, opens their files and reads
 * their memory. Every record keeps its place, so the caller sees stacks and its own records in the
 * order of the merge.
 *
 *     pipeline = stack_pipeline_new(&options);
 *     tracer = tracer_new(...);                 with stack_pipeline_sink() as its sink
 *     skeleton = TRACER_OPEN(name);
 *     STACK_PIPELINE_CONFIGURE(pipeline, skeleton, ring_bytes);
 *     TRACER_LOAD(tracer, skeleton);
 *     stack_pipeline_attach(pipeline, tracer);  in place of tracer_attach()
 *     stack_pipeline_start(pipeline);           in place of tracer_start()
 *     while (stack_pipeline_poll(pipeline, 50)) ...    the callbacks run in here
 *     stack_pipeline_stop(pipeline);                   and in here
 *     stack_pipeline_free(pipeline); tracer_free(tracer);
 *
 * From start to stop the tracer and its wall clock belong to the draining thread. Functions that
 * return an int give 0, or explain on stderr and give a negative errno.
 */
#pragma once

#include "stacks/options.h"

struct stack_counts {
    uint64_t stacks, truncated;
    uint64_t lost_for_memory;
    uint64_t skipped; /* ticks that the kernel did not give us */
};

/* NULL when memory is short. */
struct stack_pipeline *stack_pipeline_new(const struct stack_pipeline_options *options);
/* Before tracer_free(). If it is still running, it stops and delivers nothing more. */
void stack_pipeline_free(struct stack_pipeline *pipeline);

struct merge_sink stack_pipeline_sink(struct stack_pipeline *pipeline);
/* With no pipeline, nothing of bpf/stacks is loaded and it is not called. */
#define STACK_PIPELINE_CONFIGURE(pipeline, opened, ring_bytes)                                     \
    stack_pipeline_configure(pipeline, (opened)->obj, &(opened)->rodata->stack_config,             \
                             &(opened)->bss->stack_state, ring_bytes)
int stack_pipeline_configure(struct stack_pipeline *pipeline, struct bpf_object *object,
                             struct stack_config *config, struct stack_state *state,
                             uint64_t ring_bytes);
/* A size for each ring that suits stacks, unless the user asked for one. */
uint64_t stack_pipeline_ring_bytes(uint64_t asked_bytes);
int stack_pipeline_attach(struct stack_pipeline *pipeline, struct tracer *tracer);
int stack_pipeline_start(struct stack_pipeline *pipeline);
/* As tracer_poll(). */
bool stack_pipeline_poll(struct stack_pipeline *pipeline, int timeout_ms);
/* The stacks that wait because of `defers_naming`. */
uint64_t stack_pipeline_deferred_count(const struct stack_pipeline *pipeline);
/* Stops the tracer, and delivers the rest. */
void stack_pipeline_stop(struct stack_pipeline *pipeline);

/* In a callback: the Unix time of the stamp of the record or the loss in hand. */
int64_t stack_pipeline_unix_ns(const struct stack_pipeline *pipeline, uint64_t mono_ns);
/* Between polls: moves to another store, so that a long run can free the old one. */
void stack_pipeline_use_stacks(struct stack_pipeline *pipeline, struct stacks *stacks);
/* After the stop. */
struct stack_counts stack_pipeline_counts(const struct stack_pipeline *pipeline);
/* "6 truncated (4 without unwind rules, 2 too deep)" */
void stack_pipeline_put_truncations(const struct stack_pipeline *pipeline, struct out *out);

/* For an addon, in attach() or on the unwinding thread. */

struct process_tracker *stack_pipeline_tracker(const struct stack_pipeline *pipeline);
/* Passes bytes to the addon's receive(), in order with the stacks. Returns 0 or -ENOMEM. */
int stack_pipeline_send(struct stack_pipeline *pipeline, const struct stack_addon *addon,
                        struct process *process, const void *data, size_t size_bytes);
void stack_pipeline_warn(struct stack_pipeline *pipeline, const char *format, ...)
    PRINTF_LIKE(2, 3);
/*
 * Runs an iterator that calls stack_write_asleep(), and gives each of its stacks to the callback.
 * Returns 0 or a negative errno, and prints nothing.
 */
int stack_pipeline_read_asleep(struct stack_pipeline *pipeline, struct bpf_link *iterator);
