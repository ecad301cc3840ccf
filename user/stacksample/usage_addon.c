#include "stacksample/usage_addon.h"

#include <errno.h>

#include "bpf/stacksample/stacksample.h"
#include "stacks/pipeline.h"

#include "stacksample.skel.h"

static struct meter *meter_of(void *context)
{
    return ((struct usage_addon *)context)->meter;
}

static int check(void *context, struct bpf_object *object)
{
    (void)object;
    return meter_of(context) ? 0 : -ENOMEM;
}

static int attach(void *context, struct tracer *tracer, struct stack_pipeline *pipeline)
{
    return meter_attach(meter_of(context), tracer, stack_pipeline_tracker(pipeline));
}

static bool take_record(void *context, const struct record *record, size_t size_bytes)
{
    (void)size_bytes;
    return meter_take(meter_of(context), record);
}

static void each_second(void *context, bool is_last)
{
    meter_tick(meter_of(context), is_last);
}

static void finish(void *context)
{
    meter_finish(meter_of(context));
}

const struct stack_addon *usage_addon_init(struct usage_addon *usage)
{
    usage->addon = (struct stack_addon){.context = usage,
                                        .configure = check,
                                        .attach = attach,
                                        .take_record = take_record,
                                        .each_second = each_second,
                                        .finish = finish};
    return &usage->addon;
}

void usage_addon_configure(struct usage_addon *usage, struct stacksample_bpf *skeleton,
                           const struct target_options *targets, struct recorder *recorder)
{
    usage->meter = meter_new(&(struct io_readings){.object = skeleton->obj,
                                                   .config = &skeleton->rodata->io_config,
                                                   .state = &skeleton->bss->io_state},
                             targets,
                             &(struct meter_sink){recorder, recorder_take_usage, recorder_take_kill,
                                                  recorder_take_warning});
}

void usage_addon_release(struct usage_addon *usage)
{
    meter_free(usage->meter);
}
