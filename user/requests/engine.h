/*
 * The tracing of requests, for a command whose BPF object includes bpf/requests/requests.bpf.h.
 *
 *     engine = request_engine_new(&options);
 *     request_engine_configure(engine, object, config, waits);   before the load
 *     request_engine_attach(engine, tracer);                 after the tracer is attached
 *     request_engine_take...(engine, ...);                   all on one thread, in their order
 *     request_engine_finish(engine, end_ns);
 */
#pragma once

#include "bpf/waits/waits.h"
#include "requests/counts.h"
#include "requests/programs.h"
#include "stacks/pipeline.h"

struct request_engine_options {
    const struct target_options *targets; /* borrowed */
    bool explains;                        /* it needs a stack pipeline, and to be given its store */
    uint64_t least_ns;
    size_t text_bytes;

    void *context;
    /* Every answered request, with no explanation. Either callback may be NULL. */
    void (*answered)(void *context, const struct request *request);
    /* Those of `least_ns` or more that no other lists as a call. They lack `unix_ns`. */
    void (*slow)(void *context, const struct request *request);
};

struct request_engine;

/* NULL when memory is short. */
struct request_engine *request_engine_new(const struct request_engine_options *options);
/* After the tracer. */
void request_engine_free(struct request_engine *engine);

/* These two return 0, or explain on stderr and return a negative errno. */
int request_engine_configure(struct request_engine *engine, struct bpf_object *object,
                             struct request_config *config, struct waits_config *waits);
int request_engine_attach(struct request_engine *engine, struct tracer *tracer);

static inline bool record_is_of_requests(const struct record *record)
{
    return record->type >= RECORD_CONNECTION && record->type <= RECORD_REQUESTS_LAST;
}

/* Every record, as early as can be, since a new process needs probes. It may be on another thread.
 */
void request_engine_foresee(struct request_engine *engine, const struct record *record);
/* In an addon's last second, for the stacks of the requests that hang. */
void request_engine_read_sleepers(struct request_engine *engine, struct stack_pipeline *pipeline);
/* Returns whether the record was of bpf/requests, and so is of no use to anything else. */
bool request_engine_take(struct request_engine *engine, const struct record *record,
                         size_t size_bytes);
void request_engine_take_stack(struct request_engine *engine, const struct named_stack *stack);
void request_engine_take_loss(struct request_engine *engine, uint64_t mono_ns);
void request_engine_use_stacks(struct request_engine *engine, struct stacks *stacks);
/* Reports the open requests as unanswered. */
void request_engine_finish(struct request_engine *engine, uint64_t mono_ns);
struct request_counts request_engine_counts(const struct request_engine *engine);
