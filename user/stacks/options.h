/* What the user of a stack pipeline gives it, and is given. */
#pragma once

#include "bpf/stacks/stacks.h"
#include "core/out.h"
#include "core/tracer.h"
#include "process/tracker.h"
#include "profile/sample.h"
#include "profile/stacks.h"

#define STACK_MAX_ADDONS 6

/* Its pointers last until the callback returns. */
struct named_stack {
    uint64_t id;
    enum stack_purpose purpose;
    uint64_t values[STACK_VALUES]; /* as the BPF program set them */
    uint64_t mono_ns;
    int64_t unix_ns;
    uint32_t tid, cpu;
    const struct sample_process *process;
    const char *thread_name;
    /* Frames of the store, outermost first. There is room for the callback to add one. */
    uint32_t *frames;
    size_t frame_count;
};

struct stack_pipeline;

/* More work in the same trace. Any operation may be NULL. */
struct stack_addon {
    void *context;
    /* Before the BPF object is loaded, and after the tracer is attached. */
    int (*configure)(void *context, struct bpf_object *object);
    int (*attach)(void *context, struct tracer *tracer, struct stack_pipeline *pipeline);

    /* On the unwinding thread: each record that is no stack's. True keeps it from the sink. */
    bool (*take_record)(void *context, const struct record *record, size_t size_bytes);
    /* There too. The last call precedes the detaching, unless the thread is far behind. */
    void (*each_second)(void *context, bool is_last);
    /* There too, after the last record. */
    void (*finish)(void *context);

    /* On the caller's thread: what stack_pipeline_send() was given. `process` may be NULL. */
    void (*receive)(void *context, const void *data, size_t size_bytes,
                    const struct sample_process *process);
};

struct stack_pipeline_options {
    const struct target_options *targets; /* borrowed */
    struct stacks *stacks;                /* borrowed */
    bool user_only, kernel_only, wants_lines, no_runtimes, no_jvm_attach;
    bool wants_script_lines; /* without `wants_lines`, which costs far more */
    /*
     * Reading symbols takes a CPU that the target may need, so for a caller in no hurry the first
     * stacks wait until the end, or until many have come or their names might be lost.
     */
    bool defers_naming;
    /* Either may be 0. They give STACK_FOR_TICK and STACK_FOR_FAULT this often, on each CPU. */
    unsigned tick_hertz, fault_hertz;
    bool wants_self_interrupts; /* fills the map `self_interrupts` with a perf buffer per CPU */
    const struct stack_addon *addons[STACK_MAX_ADDONS]; /* borrowed; any may be NULL */

    /* These run on the caller's thread, and may block for some seconds with no loss. */
    struct merge_sink sink; /* all other records; `lost` hears of lost stacks too */
    void *context;
    void (*stack)(void *context, struct named_stack *stack);
    void (*warning)(void *context, const char *text); /* it has gone to stderr; may be NULL */
};
