#include "stacks/pipeline.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/ringset.h"
#include "core/thread.h"
#include "stacks/drain.h"
#include "stacks/namer.h"
#include "stacks/unwinder.h"
#include "stacks/usercopy.h"

#define RING_DEFAULT_BYTES (4 * MIB)
#define RING_DEFAULT_LEAST_BYTES (256 * KIB)
#define RINGS_DEFAULT_BYTES (16 * MIB)
#define DRAINED_FULL_BYTES (8 * MIB)
#define UNWOUND_WAKE_BYTES (2 * MIB)
#define UNWOUND_FULL_BYTES (8 * MIB)
/* JIT map files and sockets are looked for in a poll, and a short-lived process will not wait. */
#define LONGEST_WAIT_MS 100
#define UNWINDER_WAIT_MS 10000
#define LARGE_BLOCK_BYTES (256 * 1024)

struct stack_pipeline {
    struct stack_pipeline_options options;
    size_t cpu_count;
    struct queue *drained, *unwound;
    struct drain *drain;
    struct unwinder *unwinder;
    struct namer *namer;
    sem_t last_second_is_done;

    struct bpf_object *object;
    const char *tick_program;
    struct stack_state *state;
    struct tracer *tracer;
    pthread_t unwinding_thread;
    bool is_running;
    atomic_bool is_deferring;
    _Atomic uint64_t unwound_count;
};

struct stack_pipeline *stack_pipeline_new(const struct stack_pipeline_options *options)
{
    struct stack_pipeline *pipeline = calloc(1, sizeof(*pipeline));
    int cpu_count = libbpf_num_possible_cpus();

    if (!pipeline)
        return NULL;
    /* Left to itself, malloc learns to keep large blocks, and symbol tables would stay resident. */
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
    pipeline->options = *options;
    pipeline->is_deferring = options->defers_naming;
    /* If they cannot be counted, the tracer says so. */
    pipeline->cpu_count = cpu_count > 0 ? (size_t)cpu_count : 1;
    sem_init(&pipeline->last_second_is_done, 0, 0);
    pipeline->drained = queue_new(1);
    pipeline->unwound = queue_new(UNWOUND_WAKE_BYTES);
    if (pipeline->drained && pipeline->unwound)
        pipeline->namer = namer_new(pipeline->unwound, &pipeline->options);
    if (pipeline->namer) {
        pipeline->drain = drain_new(pipeline->drained, pipeline->cpu_count,
                                    &pipeline->last_second_is_done, options->sink.round);
        pipeline->unwinder =
            unwinder_new(&pipeline->options, pipeline->cpu_count, pipeline->unwound);
    }
    if (pipeline->drain && pipeline->unwinder)
        return pipeline;
    stack_pipeline_free(pipeline);
    return NULL;
}

static void stop(struct stack_pipeline *pipeline, bool (*read_queue)(struct namer *namer))
{
    if (!pipeline->is_running)
        return;
    drain_interrupt(pipeline->drain);
    while (read_queue(pipeline->namer))
        queue_wait(pipeline->unwound, LONGEST_WAIT_MS);
    pthread_join(pipeline->unwinding_thread, NULL);
    pipeline->is_running = false;
}

void stack_pipeline_free(struct stack_pipeline *pipeline)
{
    if (!pipeline)
        return;
    stop(pipeline, namer_discard);
    drain_free(pipeline->drain);
    if (pipeline->unwinder) {
        queue_limit(pipeline->unwound, SIZE_MAX);
        unwinder_free(pipeline->unwinder);
        queue_publish(pipeline->unwound);
        namer_discard(pipeline->namer);
    }
    namer_free(pipeline->namer);
    queue_free(pipeline->drained);
    queue_free(pipeline->unwound);
    sem_destroy(&pipeline->last_second_is_done);
    free(pipeline);
}

struct merge_sink stack_pipeline_sink(struct stack_pipeline *pipeline)
{
    return drain_sink(pipeline->drain);
}

uint64_t stack_pipeline_ring_bytes(uint64_t asked_bytes)
{
    uint64_t size_bytes = RING_DEFAULT_BYTES, online = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);

    while (size_bytes > RING_DEFAULT_LEAST_BYTES && size_bytes * online > RINGS_DEFAULT_BYTES)
        size_bytes /= 2;
    return ringset_choose_bytes(asked_bytes, size_bytes, online);
}

static void choose_programs(const struct stack_pipeline *pipeline)
{
    const struct stack_pipeline_options *options = &pipeline->options;
    const struct {
        const char *name;
        bool is_wanted;
    } programs[] = {{"process_forks", true},
                    {"process_execs", true},
                    {"process_exits", true},
                    {"stack_name_address", !options->user_only},
                    {pipeline->tick_program, options->tick_hertz},
                    {"stack_fault", options->fault_hertz}};

    for (size_t i = 0; i < ARRAY_LEN(programs); i++)
        if (programs[i].is_wanted)
            bpf_program__set_autoload(
                bpf_object__find_program_by_name(pipeline->object, programs[i].name), true);

    struct bpf_map *map = bpf_object__find_map_by_name(pipeline->object, "self_interrupts");
    if (map)
        bpf_map__set_max_entries(map, (__u32)pipeline->cpu_count);
}

static uint64_t tick_period_ns(const struct stack_pipeline_options *options)
{
    return options->tick_hertz ? NS_PER_SEC / options->tick_hertz : 0;
}

int stack_pipeline_configure(struct stack_pipeline *pipeline, struct bpf_object *object,
                             struct stack_config *config, struct stack_state *state,
                             uint64_t ring_bytes)
{
    const struct stack_pipeline_options *options = &pipeline->options;
    int error = 0;

    pipeline->object = object;
    pipeline->state = state;
    *config = (struct stack_config){
        .tick_period_ns = tick_period_ns(options),
        .start_ns = clock_kernel_ns() + NS_PER_SEC,
        /* One stack may take half of a ring. */
        .max_pages =
            (__u32)min_u64(STACK_MAX_PAGES, max_u64(1, ring_bytes / 2 / STACK_COPY_PAGE_BYTES)),
        .page_bytes = (__u32)sysconf(_SC_PAGESIZE),
        .fault_hertz = options->fault_hertz,
        .wants_user = !options->kernel_only,
        .wants_kernel = !options->user_only,
        .usercopy_can_hang = options->tick_hertz && !options->kernel_only && usercopy_can_hang()};
    if (config->usercopy_can_hang)
        stack_pipeline_warn(
            pipeline,
            "this kernel can hang if user memory is read while it is interrupted, so samples "
            "in the kernel get one user frame; Linux 6.1.36, 6.3.10 and 6.4 are fixed");
    if (!options->no_runtimes && !options->kernel_only)
        hosting_configure(unwinder_hosting(pipeline->unwinder), object, pipeline->options.targets);
    pipeline->tick_program = hosting_walks_in_bpf(unwinder_hosting(pipeline->unwinder))
                                 ? "stack_tick"
                                 : "stack_tick_native";
    choose_programs(pipeline);
    for (size_t i = 0; !error && i < STACK_MAX_ADDONS; i++)
        if (options->addons[i] && options->addons[i]->configure)
            error = options->addons[i]->configure(options->addons[i]->context, object);
    return error;
}

static int program_fd(const struct stack_pipeline *pipeline, const char *name, bool is_loaded)
{
    return is_loaded ? bpf_program__fd(bpf_object__find_program_by_name(pipeline->object, name))
                     : -1;
}

static int open_events(struct stack_pipeline *pipeline)
{
    const struct stack_pipeline_options *options = &pipeline->options;

    return drain_open_events(
        pipeline->drain,
        (struct cpu_events_options){
            .cpu_count = pipeline->cpu_count,
            .tracer = pipeline->tracer,
            .wants_mappings = !options->kernel_only,
            .period_ns = tick_period_ns(options),
            .tick_program_fd = program_fd(pipeline, pipeline->tick_program, options->tick_hertz),
            .fault_program_fd = program_fd(pipeline, "stack_fault", options->fault_hertz),
            .self_interrupts_map_fd =
                options->wants_self_interrupts
                    ? bpf_object__find_map_fd_by_name(pipeline->object, "self_interrupts")
                    : -1});
}

int stack_pipeline_attach(struct stack_pipeline *pipeline, struct tracer *tracer)
{
    const struct stack_pipeline_options *options = &pipeline->options;
    uint64_t now_ns = clock_kernel_ns();

    pipeline->tracer = tracer;
    namer_use_kernel(pipeline->namer,
                     program_fd(pipeline, "stack_name_address", !options->user_only),
                     pipeline->state);
    unwinder_set_origin(pipeline->unwinder,
                        wallclock_unix_ns(tracer_wallclock(tracer), now_ns) - (int64_t)now_ns);
    if (hosting_start(unwinder_hosting(pipeline->unwinder)))
        return log_no_memory();

    int error = open_events(pipeline);
    /* Before they are marked, so that their runtimes are known at the first stack. */
    for (size_t i = 0; !error && i < options->targets->pid_count; i++)
        unwinder_adopt(pipeline->unwinder, options->targets->pids[i]);
    if (!error)
        error = tracer_attach(tracer);
    if (!error && tracer_launch(tracer))
        process_tracker_expect(stack_pipeline_tracker(pipeline), launch_pid(tracer_launch(tracer)));
    for (size_t i = 0; !error && i < STACK_MAX_ADDONS; i++)
        if (options->addons[i] && options->addons[i]->attach)
            error = options->addons[i]->attach(options->addons[i]->context, tracer, pipeline);
    return error;
}

static void *run_unwinder(void *context)
{
    struct stack_pipeline *pipeline = context;
    const struct queue_entry *message;

    for (bool is_open = true; is_open; queue_publish(pipeline->unwound)) {
        queue_wait(pipeline->drained, UNWINDER_WAIT_MS);
        is_open = queue_fetch(pipeline->drained);
        for (; (message = queue_peek(pipeline->drained)); queue_pop(pipeline->drained)) {
            unwinder_take(pipeline->unwinder, message);
            if (message->type == MESSAGE_LAST_SECOND)
                sem_post(&pipeline->last_second_is_done);
        }
        if (unwinder_needs_naming(pipeline->unwinder))
            pipeline->is_deferring = false;
        pipeline->unwound_count = unwinder_stack_count(pipeline->unwinder);
        drain_hurry(pipeline->drain, unwinder_last_urgent_ns(pipeline->unwinder));
    }
    for (size_t i = 0; i < STACK_MAX_ADDONS; i++)
        if (pipeline->options.addons[i] && pipeline->options.addons[i]->finish)
            pipeline->options.addons[i]->finish(pipeline->options.addons[i]->context);
    queue_close(pipeline->unwound);
    return NULL;
}

int stack_pipeline_start(struct stack_pipeline *pipeline)
{
    int error = thread_start_worker(&pipeline->unwinding_thread, run_unwinder, pipeline);

    if (error)
        return error;
    pipeline->is_running = true;
    queue_limit(pipeline->drained, DRAINED_FULL_BYTES);
    queue_limit(pipeline->unwound, UNWOUND_FULL_BYTES);
    error = tracer_start(pipeline->tracer);
    if (!error)
        error = drain_start(pipeline->drain);
    if (error) {
        queue_close(pipeline->drained);
        stop(pipeline, namer_discard);
    }
    return error;
}

bool stack_pipeline_poll(struct stack_pipeline *pipeline, int timeout_ms)
{
    queue_wait(pipeline->unwound,
               timeout_ms < 0 || timeout_ms > LONGEST_WAIT_MS ? LONGEST_WAIT_MS : timeout_ms);
    if (pipeline->is_deferring && !queue_is_pressing(pipeline->unwound))
        return !queue_is_closed(pipeline->unwound);
    pipeline->is_deferring = false;
    return namer_run(pipeline->namer);
}

uint64_t stack_pipeline_deferred_count(const struct stack_pipeline *pipeline)
{
    return pipeline->is_deferring ? pipeline->unwound_count : 0;
}

void stack_pipeline_stop(struct stack_pipeline *pipeline)
{
    stop(pipeline, namer_run);
}

int64_t stack_pipeline_unix_ns(const struct stack_pipeline *pipeline, uint64_t mono_ns)
{
    return namer_origin_ns(pipeline->namer) + (int64_t)mono_ns;
}

void stack_pipeline_use_stacks(struct stack_pipeline *pipeline, struct stacks *stacks)
{
    namer_use_stacks(pipeline->namer, stacks);
}

struct stack_counts stack_pipeline_counts(const struct stack_pipeline *pipeline)
{
    const struct namer_counts *named = namer_counts(pipeline->namer);

    return (struct stack_counts){.stacks = named->stacks,
                                 .truncated = named->truncated,
                                 .lost_for_memory = named->lost_for_memory +
                                                    drain_lost_for_memory(pipeline->drain) +
                                                    unwinder_lost_for_memory(pipeline->unwinder),
                                 .skipped = pipeline->state->skipped};
}

void stack_pipeline_put_truncations(const struct stack_pipeline *pipeline, struct out *out)
{
    const struct namer_counts *named = namer_counts(pipeline->namer);

    out_printf(out, "%" PRIu64 " truncated", named->truncated);
    for (size_t i = 0; i < NAMER_MAX_REASONS && named->reasons[i].text; i++)
        out_printf(out, "%s%" PRIu64 " %s", i ? ", " : " (", named->reasons[i].count,
                   named->reasons[i].text);
    if (named->truncated)
        out_char(out, ')');
}

struct process_tracker *stack_pipeline_tracker(const struct stack_pipeline *pipeline)
{
    return unwinder_tracker(pipeline->unwinder);
}

int stack_pipeline_send(struct stack_pipeline *pipeline, const struct stack_addon *addon,
                        struct process *process, const void *data, size_t size_bytes)
{
    return unwinder_send(pipeline->unwinder, addon, process, data, size_bytes);
}

void stack_pipeline_warn(struct stack_pipeline *pipeline, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    message_warn_list(pipeline->unwound, format, arguments);
    va_end(arguments);
    pipeline->is_deferring = false;
}

int stack_pipeline_read_asleep(struct stack_pipeline *pipeline, struct bpf_link *iterator)
{
    int fd = bpf_iter_create(bpf_link__fd(iterator));

    if (fd < 0)
        return fd;

    int error = unwinder_read_asleep(pipeline->unwinder, fd);
    close(fd);
    return error;
}
