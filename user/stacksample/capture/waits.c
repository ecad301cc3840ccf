#include "stacksample/capture/waits.h"

#include <bpf/libbpf.h>

#include "core/clock.h"
#include "core/loader.h"

#define SCAN_LEAST_NS (200 * NS_PER_MS)

uint8_t wait_parts_of_modes(unsigned modes)
{
    const uint8_t all = (1 << WAIT_PARTS) - 1;

    if (modes & (1U << MODE_OFFCPU | 1U << MODE_WALL))
        return all;
    return modes & 1U << MODE_STALL ? all & ~(1 << WAIT_ASLEEP) : 0;
}

static int configure(void *context, struct bpf_object *object)
{
    static const char *const names[] = {"wait_interrupt", "wait_wakeup", "wait_new_task",
                                        "wait_switch", "wait_scan"};
    struct wait_sampler *waits = context;

    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        bpf_program__set_autoload(bpf_object__find_program_by_name(object, names[i]), true);
    waits->scan_program = bpf_object__find_program_by_name(object, "wait_scan");
    return 0;
}

static int scan(struct wait_sampler *waits, uint64_t least_ns)
{
    waits->state->scan_least_ns = least_ns;
    return stack_pipeline_read_asleep(waits->pipeline, waits->scan);
}

/* If the last scan is late, it reports the waits up to this time. */
static void note_end(void *context)
{
    ((struct wait_sampler *)context)->state->end_ns = clock_kernel_ns();
}

static int attach(void *context, struct tracer *tracer, struct stack_pipeline *pipeline)
{
    struct wait_sampler *waits = context;

    waits->pipeline = pipeline;
    waits->scan = bpf_program__attach_iter(waits->scan_program, NULL);

    int error = tracer_keep_link(tracer, waits->scan, "list the waiting threads");
    if (error)
        return error;
    error = scan(waits, UINT64_MAX);
    return error ? loader_explain("list the waiting threads", error)
                 : tracer_on_detach(tracer, DETACH_RINGS_OPEN, note_end, waits);
}

static void report_long_waits(void *context, bool is_last)
{
    struct wait_sampler *waits = context;
    int error = scan(waits, is_last ? 0 : SCAN_LEAST_NS);

    if (error && !waits->has_warned) {
        waits->has_warned = true;
        stack_pipeline_warn(waits->pipeline,
                            "cannot list the waiting threads, so long waits are missing: %s",
                            strerror(-error));
    }
}

void wait_sampler_init(struct wait_sampler *waits)
{
    *waits = (struct wait_sampler){.addon = {.context = waits,
                                             .configure = configure,
                                             .attach = attach,
                                             .each_second = report_long_waits}};
}
