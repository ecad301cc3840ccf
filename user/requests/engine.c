#include "requests/engine.h"

#include <bpf/libbpf.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/clock.h"
#include "core/log.h"
#include "requests/explainer.h"
#include "requests/openssl.h"
#include "requests/tracker.h"
#include "waits/programs.h"

#define LEAST_SLEEP_NS (2 * NS_PER_MS)
#define SLEEPS_PER_REQUEST 20

struct request_engine {
    struct request_engine_options options;
    struct bpf_object *object;
    struct openssl_probes *openssl;
    struct request_tracker *tracker;
    struct request_explainer *explainer; /* may be NULL */
    struct bpf_program *sleepers;
    struct bpf_link *sleepers_link; /* the tracer's */
    atomic_ulong late_probes;
};

struct request_engine *request_engine_new(const struct request_engine_options *options)
{
    struct request_engine *engine = calloc(1, sizeof(*engine));

    if (!engine)
        return NULL;
    engine->options = *options;
    if (!options->explains || (engine->explainer = request_explainer_new()))
        return engine;
    free(engine);
    return NULL;
}

void request_engine_free(struct request_engine *engine)
{
    if (!engine)
        return;
    openssl_probes_free(engine->openssl);
    request_tracker_free(engine->tracker);
    request_explainer_free(engine->explainer);
    free(engine);
}

/* Unless something else in the trace has asked for more. */
static void configure_waits(struct bpf_object *object, struct waits_config *waits,
                            uint64_t least_ns)
{
    uint64_t sleep_ns = max_u64(least_ns / SLEEPS_PER_REQUEST, LEAST_SLEEP_NS);

    if (waits->is_on) {
        waits->stack_ns = min_u64(waits->stack_ns, sleep_ns);
        return;
    }
    *waits =
        (struct waits_config){.sleep_ns = sleep_ns, .stack_ns = sleep_ns, .only_watched = true};
    waits_configure(object, waits);
}

int request_engine_configure(struct request_engine *engine, struct bpf_object *object,
                             struct request_config *config, struct waits_config *waits)
{
    request_programs_choose(object, config);
    if (engine->explainer)
        configure_waits(object, waits, engine->options.least_ns);
    engine->sleepers = bpf_object__find_program_by_name(object, "requests_sleepers");
    bpf_program__set_autoload(engine->sleepers, engine->explainer);
    engine->object = object;
    engine->openssl = openssl_probes_new(object, engine->options.targets);
    return engine->openssl ? 0 : log_no_memory();
}

static void take_answered(void *context, const struct request *request)
{
    const struct request_engine_options *options = &((struct request_engine *)context)->options;

    options->answered(options->context, request);
}

static void take_slow(void *context, const struct request *bare, const struct request_span *spans,
                      size_t span_count)
{
    struct request_engine *engine = context;
    struct request request = *bare;

    if (request.is_call)
        return;
    if (engine->explainer)
        request_explainer_explain(engine->explainer, &request, spans, span_count);
    engine->options.slow(engine->options.context, &request);
}

static void ignore(void *context, uint64_t connection)
{
    request_programs_ignore(((struct request_engine *)context)->object, connection);
}

static void remove_probes(void *openssl)
{
    openssl_probes_detach(openssl);
}

int request_engine_attach(struct request_engine *engine, struct tracer *tracer)
{
    const struct request_engine_options *options = &engine->options;

    openssl_probes_attach(engine->openssl, tracer_launch(tracer));
    engine->tracker = request_tracker_new(&(struct request_tracker_options){
        .least_ns = options->slow ? options->least_ns : UINT64_MAX,
        .text_bytes = options->text_bytes,
        .start_ns = clock_kernel_ns(),
        .context = engine,
        .answered = options->answered ? take_answered : NULL,
        .slow = take_slow,
        .ignore = ignore});
    if (!engine->tracker)
        return log_no_memory();

    int error = tracer_on_detach(tracer, DETACH_RINGS_CLOSED, remove_probes, engine->openssl);
    if (error || !engine->explainer)
        return error;
    engine->sleepers_link = bpf_program__attach_iter(engine->sleepers, NULL);
    return tracer_keep_link(tracer, engine->sleepers_link, "look for sleeping threads");
}

void request_engine_read_sleepers(struct request_engine *engine, struct stack_pipeline *pipeline)
{
    stack_pipeline_read_asleep(pipeline, engine->sleepers_link);
}

void request_engine_foresee(struct request_engine *engine, const struct record *record)
{
    if (record->type != RECORD_TRANSFER && record_is_of_requests(record))
        engine->late_probes += openssl_probes_take(engine->openssl, record);
}

bool request_engine_take(struct request_engine *engine, const struct record *record,
                         size_t size_bytes)
{
    if (record->type == RECORD_SLEEP && engine->explainer &&
        size_bytes >= sizeof(struct sleep_record))
        request_explainer_take_sleep(engine->explainer, record);
    if (!record_is_of_requests(record))
        return false;
    request_tracker_take(engine->tracker, record, size_bytes);
    return true;
}

void request_engine_take_stack(struct request_engine *engine, const struct named_stack *stack)
{
    if (engine->explainer)
        request_explainer_take_stack(engine->explainer, stack);
}

void request_engine_take_loss(struct request_engine *engine, uint64_t mono_ns)
{
    request_tracker_note_loss(engine->tracker, mono_ns);
}

void request_engine_use_stacks(struct request_engine *engine, struct stacks *stacks)
{
    if (engine->explainer)
        request_explainer_use_stacks(engine->explainer, stacks);
}

void request_engine_finish(struct request_engine *engine, uint64_t mono_ns)
{
    if (engine->explainer)
        request_explainer_finish(engine->explainer);
    request_tracker_finish(engine->tracker, mono_ns);
}

struct request_counts request_engine_counts(const struct request_engine *engine)
{
    struct request_counts counts = *request_tracker_counts(engine->tracker);

    counts.late_probes = engine->late_probes;
    return counts;
}
