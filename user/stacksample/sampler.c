#include "stacksample/sampler.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/loader.h"
#include "core/log.h"
#include "stacksample/capture/waits.h"
#include "stacksample/memory/blocks.h"
#include "stacksample/memory/watcher.h"
#include "stacksample/requests.h"

#include "stacksample.skel.h"

struct sampler {
    struct sampler_options options;
    struct stack_pipeline *pipeline;
    struct tracer *tracer;
    struct stacksample_bpf *skeleton;
    struct wait_sampler waits;
    struct memory_watcher *memory;
    struct held_blocks *blocks;
    uint64_t sample_count, unstored_count;
    bool is_running;
};

static bool has_mode(const struct sampler_options *options, enum sample_mode mode)
{
    return options->modes & 1U << mode;
}

static void on_lost(void *context, unsigned cpu, uint64_t count, uint64_t mono_ns)
{
    struct sampler *sampler = context;

    (void)cpu;
    request_sampler_take_loss(sampler->options.requests, mono_ns);
    if (sampler->options.lost)
        sampler->options.lost(sampler->options.context, count,
                              stack_pipeline_unix_ns(sampler->pipeline, mono_ns));
}

static void on_warning(void *context, const char *text)
{
    const struct sampler_options *options = &((struct sampler *)context)->options;

    if (options->warning)
        options->warning(options->context, text);
}

/* Gives the stack to each of `modes` that was asked for. False when memory is short. */
static bool emit(struct sampler *sampler, struct named_stack *stack, unsigned modes,
                 uint64_t weight, const char *marker)
{
    const struct sampler_options *options = &sampler->options;
    size_t count = stack->frame_count;

    if (marker) {
        stack->frames[count] = stacks_add_frame(options->stacks, marker, NULL, FRAME_MARKER);
        if (!stack->frames[count++])
            return false;
    }

    struct sample sample = {.mono_ns = stack->mono_ns,
                            .weight = weight,
                            .unix_ns = stack->unix_ns,
                            .tid = stack->tid,
                            .cpu = stack->cpu,
                            .process = stack->process,
                            .thread_name = stack->thread_name,
                            .stack = stacks_add_stack(options->stacks, stack->frames, count)};
    for (; sample.stack && sample.mode < MODE_COUNT; sample.mode++)
        if (modes & options->modes & 1U << sample.mode)
            options->sample(options->context, &sample);
    return sample.stack;
}

static bool emit_wait(struct sampler *sampler, struct named_stack *stack)
{
    static const char *const markers[WAIT_PARTS] = {
        [WAIT_RUNNABLE] = "[runqueue]", [WAIT_THROTTLED] = "[throttled]"};
    bool is_done = true;

    for (int part = 0; part < WAIT_PARTS; part++) {
        unsigned modes =
            1U << MODE_OFFCPU | 1U << MODE_WALL | (part == WAIT_ASLEEP ? 0 : 1U << MODE_STALL);

        if (stack->values[part])
            is_done &= emit(sampler, stack, modes, stack->values[part], markers[part]);
    }
    return is_done;
}

static void on_stack(void *context, struct named_stack *stack)
{
    struct sampler *sampler = context;
    bool is_done = true;

    request_sampler_take_stack(sampler->options.requests, stack);
    if (sampler->options.stack)
        sampler->options.stack(sampler->options.context, stack);
    if (stack->purpose == STACK_FOR_TICK)
        is_done = emit(sampler, stack, 1U << MODE_CPU | 1U << MODE_WALL, stack->values[0], NULL);
    else if (stack->purpose == STACK_FOR_FAULT)
        is_done = emit(sampler, stack, 1U << MODE_FAULTS, stack->values[0], NULL);
    else if (stack->purpose == STACK_FOR_WAIT)
        is_done = emit_wait(sampler, stack);
    else if (stack->purpose == STACK_FOR_ALLOCATION)
        is_done = !held_blocks_add(sampler->blocks, stack);
    else /* a waker's or a sleeper's, which only explains a request */
        return;
    sampler->sample_count += is_done;
    if (!is_done) {
        sampler->unstored_count++;
        on_lost(sampler, stack->cpu, 1, stack->mono_ns);
    }
}

static void on_record(void *context, const struct record *record, size_t size_bytes)
{
    struct sampler *sampler = context;

    (void)size_bytes;
    held_blocks_take(sampler->blocks, record,
                     stack_pipeline_unix_ns(sampler->pipeline, record->mono_ns));
}

static void on_held_block(void *context, const struct sample *sample)
{
    const struct sampler_options *options = &((struct sampler *)context)->options;

    options->sample(options->context, sample);
}

static void forget_block(void *context, const struct block_key *key)
{
    bpf_map_delete_elem(bpf_map__fd(((struct sampler *)context)->skeleton->maps.memory_blocks),
                        key);
}

static struct stack_pipeline *new_pipeline(struct sampler *sampler)
{
    const struct sampler_options *options = &sampler->options;
    bool wants_ticks = has_mode(options, MODE_CPU) || has_mode(options, MODE_WALL);
    bool wants_waits = wait_parts_of_modes(options->modes);
    struct stack_pipeline_options wanted = {
        .targets = options->targets,
        .stacks = options->stacks,
        .user_only = options->user_only,
        .kernel_only = options->kernel_only,
        .wants_lines = options->wants_lines,
        .no_runtimes = options->no_runtimes,
        .no_jvm_attach = options->no_jvm_attach,
        .defers_naming = options->defers_naming && !has_mode(options, MODE_MEMORY),
        .tick_hertz = wants_ticks ? options->hertz : 0,
        .fault_hertz = has_mode(options, MODE_FAULTS) ? options->hertz : 0,
        .wants_self_interrupts = wants_waits,
        .sink = {.context = sampler, .lost = on_lost},
        .context = sampler,
        .stack = on_stack,
        .warning = on_warning};

    memcpy(wanted.addons, options->addons, sizeof(options->addons));
    wait_sampler_init(&sampler->waits);
    wanted.addons[SAMPLER_MAX_ADDONS] = wants_waits ? &sampler->waits.addon : NULL;
    if (has_mode(options, MODE_MEMORY)) {
        sampler->memory = memory_watcher_new(options->targets, options->max_overhead);
        sampler->blocks = held_blocks_new(
            &(struct held_blocks_options){options->stacks, sampler, on_held_block, forget_block});
        if (!sampler->memory || !sampler->blocks)
            return NULL;
        wanted.addons[SAMPLER_MAX_ADDONS + 1] = memory_watcher_addon(sampler->memory);
        wanted.sink.record = on_record;
    }
    return stack_pipeline_new(&wanted);
}

static void send_stdout_to_stderr(void *context)
{
    (void)context;
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

static int load_and_start(struct sampler *sampler, uint64_t ring_bytes)
{
    const struct sampler_options *options = &sampler->options;
    struct stacksample_bpf *skeleton = sampler->skeleton = TRACER_OPEN(stacksample);

    if (!skeleton)
        return loader_explain("open the BPF programs", -errno);
    skeleton->rodata->wait_config = (struct wait_config){
        .period_ns = NS_PER_SEC / options->hertz, .parts = wait_parts_of_modes(options->modes)};
    sampler->waits.state = &skeleton->bss->wait_state;
    skeleton->rodata->process_forks_wake = sampler->memory;
    if (sampler->memory)
        memory_watcher_use_state(sampler->memory, &skeleton->bss->memory_state);
    if (options->configure)
        options->configure(options->context, skeleton);

    int error = request_sampler_configure(options->requests, skeleton->obj,
                                          &skeleton->rodata->request_config,
                                          &skeleton->rodata->waits_config);
    if (!error)
        error = STACK_PIPELINE_CONFIGURE(sampler->pipeline, skeleton, ring_bytes);
    if (!error)
        error = TRACER_LOAD(sampler->tracer, skeleton);
    if (!error)
        error = stack_pipeline_attach(sampler->pipeline, sampler->tracer);
    return error ? error : stack_pipeline_start(sampler->pipeline);
}

struct sampler *sampler_start(const struct sampler_options *options, int *exit_status)
{
    struct sampler *sampler = calloc(1, sizeof(*sampler));
    uint64_t ring_bytes = stack_pipeline_ring_bytes(options->ring_bytes);

    *exit_status = EXIT_FAILURE;
    if (sampler) {
        sampler->options = *options;
        sampler->pipeline = new_pipeline(sampler);
    }
    if (!sampler || !sampler->pipeline) {
        log_no_memory();
        sampler_free(sampler);
        return NULL;
    }
    sampler->tracer = tracer_new(
        &(struct tracer_options){
            .targets = options->targets,
            .sink = stack_pipeline_sink(sampler->pipeline),
            .ring_bytes = ring_bytes,
            .duration_ns = options->duration_ns,
            .after_fork = options->command_stdout_to_stderr ? send_stdout_to_stderr : NULL},
        exit_status);
    sampler->is_running = sampler->tracer && !load_and_start(sampler, ring_bytes);
    if (sampler->is_running)
        return sampler;
    if (sampler->tracer)
        *exit_status = tracer_exit_status(sampler->tracer, true);
    sampler_free(sampler);
    return NULL;
}

bool sampler_poll(struct sampler *sampler, int timeout_ms)
{
    return stack_pipeline_poll(sampler->pipeline, timeout_ms);
}

uint64_t sampler_deferred_count(const struct sampler *sampler)
{
    return stack_pipeline_deferred_count(sampler->pipeline);
}

/* "3 lost (2 for this, 1 for that)" */
static void put_losses(struct out *line, uint64_t to_rings, uint64_t to_interrupts,
                       uint64_t for_memory)
{
    const uint64_t counts[] = {to_rings, to_interrupts, for_memory};
    const char *const texts[] = {"to a full --buffer", "to missed interrupts",
                                 "for lack of memory"};
    uint64_t total = to_rings + to_interrupts + for_memory;
    const char *separator = " (";

    out_printf(line, "%" PRIu64 " lost", total);
    for (size_t i = 0; i < ARRAY_LEN(counts); i++) {
        if (!counts[i])
            continue;
        out_printf(line, "%s%" PRIu64 " %s", separator, counts[i], texts[i]);
        separator = ", ";
    }
    if (total)
        out_char(line, ')');
}

static void print_counts(const struct sampler *sampler)
{
    const struct wait_state *waits = sampler->waits.state;
    struct stack_counts counts = stack_pipeline_counts(sampler->pipeline);
    struct tracer_counts traced = tracer_counts(sampler->tracer);
    uint64_t samples = sampler->sample_count;
    uint64_t unanswered = min_u64(waits->unanswered, traced.merge.lost);
    uint64_t skipped = traced.skipped + counts.skipped + waits->skipped;
    struct out line = OUT_MEMORY;

    out_printf(&line, "%" PRIu64 " sample%s, ", samples, samples == 1 ? "" : "s");
    put_losses(&line, traced.merge.lost - unanswered, unanswered,
               counts.lost_for_memory + sampler->unstored_count);
    out_str(&line, ", ");
    stack_pipeline_put_truncations(sampler->pipeline, &line);
    if (skipped)
        out_printf(&line, ", at most %" PRIu64 " skipped by the kernel", skipped);
    log_status("%s", out_string(&line));
    out_free(&line);
}

void sampler_stop(struct sampler *sampler)
{
    if (!sampler->is_running)
        return;
    sampler->is_running = false;
    stack_pipeline_stop(sampler->pipeline);
    print_counts(sampler);
    if (!sampler->memory)
        return;

    uint64_t end_ns = tracer_detach(sampler->tracer);
    memory_watcher_stop(sampler->memory);
    memory_watcher_report(sampler->memory,
                          held_blocks_finish(sampler->blocks, end_ns,
                                             stack_pipeline_unix_ns(sampler->pipeline, end_ns)));
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    stack_pipeline_free(sampler->pipeline);
    tracer_free(sampler->tracer);
    memory_watcher_free(sampler->memory);
    held_blocks_free(sampler->blocks);
    stacksample_bpf__destroy(sampler->skeleton);
    free(sampler);
}

void sampler_use_stacks(struct sampler *sampler, struct stacks *stacks)
{
    sampler->options.stacks = stacks;
    stack_pipeline_use_stacks(sampler->pipeline, stacks);
}

struct tracer *sampler_tracer(const struct sampler *sampler)
{
    return sampler->tracer;
}
