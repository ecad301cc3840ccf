#include "flow/requests/live.h"

#include <errno.h>
#include <stdlib.h>

#include "flow/requests/report.h"
#include "requests/engine.h"

#define TICK_HERTZ 199

/* A finished request waits its turn among the other records. */
struct finished_record {
    struct record header;
    struct shown_request *shown;
};

struct live_requests {
    const struct flow_options *options;
    struct request_engine *engine;
    struct stack_addon addon; /* all zeroes for a table, which needs no stacks */
    struct stack_pipeline *pipeline;
    struct stacks *stacks;
    struct reorder *reorder;
    struct request_report report;
    bool is_alone; /* nothing else was asked for */
};

static void take_answered(void *context, const struct request *request)
{
    request_report_count(&((struct live_requests *)context)->report, request);
}

static void take_slow(void *context, const struct request *request)
{
    struct live_requests *requests = context;

    if (!request_report_wants(&requests->report, request))
        return;

    struct finished_record record = {{.mono_ns = request->mono_ns, .type = RECORD_REQUESTS_LAST},
                                     shown_request_new(request, requests->stacks)};
    if (!record.shown || reorder_take(requests->reorder, &record.header, sizeof(record)))
        requests->report.output->out.error = -ENOMEM;
}

struct live_requests *live_requests_new(const struct flow_options *options,
                                        struct flow_output *output)
{
    struct live_requests *requests = malloc(sizeof(*requests));
    bool is_table = options->report == REPORT_BY_CALL;

    if (!requests)
        return NULL;
    *requests = (struct live_requests){
        .options = options,
        .engine = request_engine_new(
            &(struct request_engine_options){.targets = &options->targets,
                                             .explains = !is_table,
                                             .least_ns = options->least_ns,
                                             .text_bytes = is_table ? 0 : options->data_bytes,
                                             .context = requests,
                                             .answered = is_table ? take_answered : NULL,
                                             .slow = is_table ? NULL : take_slow}),
        .report = {.output = output},
        .is_alone = !call_selection_has_syscalls(&options->selection) &&
                    !call_selection_has_block(&options->selection) && !options->pattern_count &&
                    !options->language && !options->functions.usdt_count};
    if (requests->engine)
        return requests;
    free(requests);
    return NULL;
}

void live_requests_free(struct live_requests *requests)
{
    if (!requests)
        return;
    request_engine_free(requests->engine);
    request_report_free(&requests->report);
    free(requests);
}

static int note_pipeline(void *context, struct tracer *tracer, struct stack_pipeline *pipeline)
{
    (void)tracer;
    ((struct live_requests *)context)->pipeline = pipeline;
    return 0;
}

static bool foresee(void *context, const struct record *record, size_t size_bytes)
{
    (void)size_bytes;
    request_engine_foresee(((struct live_requests *)context)->engine, record);
    return false;
}

static void read_sleepers(void *context, bool is_last)
{
    struct live_requests *requests = context;

    if (is_last)
        request_engine_read_sleepers(requests->engine, requests->pipeline);
}

static void take_stack(void *context, const struct named_stack *stack)
{
    request_engine_take_stack(((struct live_requests *)context)->engine, stack);
}

static void use_stacks(void *context, struct stacks *stacks)
{
    struct live_requests *requests = context;

    requests->stacks = stacks;
    request_engine_use_stacks(requests->engine, stacks);
}

struct stacks_listener live_requests_listen(struct live_requests *requests,
                                            struct stack_pipeline_options *options)
{
    if (!requests || requests->options->report != REPORT_EVENTS)
        return (struct stacks_listener){0};
    requests->addon = (struct stack_addon){requests, .attach = note_pipeline,
                                           .take_record = foresee, .each_second = read_sleepers};
    options->addons[0] = &requests->addon;
    options->tick_hertz = TICK_HERTZ;
    return (struct stacks_listener){requests, take_stack, use_stacks};
}

int live_requests_configure(struct live_requests *requests, struct bpf_object *object,
                            struct request_config *config, struct waits_config *waits)
{
    if (requests)
        return request_engine_configure(requests->engine, object, config, waits);
    request_programs_choose(object, NULL);
    return 0;
}

int live_requests_attach(struct live_requests *requests, struct tracer *tracer,
                         struct reorder *reorder)
{
    if (!requests)
        return 0;
    requests->reorder = reorder;
    return request_engine_attach(requests->engine, tracer);
}

bool live_requests_take(struct live_requests *requests, const struct record *record,
                        size_t size_bytes)
{
    if (!requests)
        return false;
    if (!requests->addon.take_record)
        request_engine_foresee(requests->engine, record);
    return request_engine_take(requests->engine, record, size_bytes) || requests->is_alone;
}

bool live_requests_take_ordered(struct live_requests *requests, const struct record *record)
{
    if (record->type != RECORD_REQUESTS_LAST)
        return false;
    request_report_show(&requests->report, ((const struct finished_record *)record)->shown);
    return true;
}

void live_requests_take_gap(struct live_requests *requests, uint64_t mono_ns)
{
    if (requests)
        request_engine_take_loss(requests->engine, mono_ns);
}

void live_requests_end(struct live_requests *requests, uint64_t mono_ns)
{
    if (requests)
        request_engine_finish(requests->engine, mono_ns);
}

void live_requests_finish(struct live_requests *requests)
{
    if (!requests)
        return;

    struct request_counts counts = request_engine_counts(requests->engine);
    request_report_finish(&requests->report, &counts);
}

void live_requests_log(const struct live_requests *requests)
{
    if (!requests || requests->report.output->out.error)
        return;

    struct request_counts counts = request_engine_counts(requests->engine);
    request_counts_log(&counts);
}
