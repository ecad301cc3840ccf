#include "flow/live.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/file.h"
#include "core/loader.h"
#include "core/log.h"
#include "core/ringset.h"
#include "core/tracer.h"
#include "flow.skel.h"
#include "flow/census.h"
#include "flow/functions/probes.h"
#include "flow/programs.h"
#include "flow/report.h"
#include "flow/requests/live.h"
#include "flow/scan.h"
#include "flow/stacks.h"
#include "flow/tree.h"
#include "flow/write_behind.h"

#define DEFAULT_RING_BYTES (8 * MIB)
#define POLL_MS 20

/* Records go one way: tracer, the stack pipeline if there is one, reorder, tree, output. */
struct live {
    const struct flow_options *options;
    struct tracer *tracer;
    struct flow_bpf *bpf;
    struct probes *probes;          /* may be NULL */
    struct call_scanner *scanner;   /* the same */
    struct flow_stacks *stacks;     /* the same */
    struct census *census;          /* the same */
    struct live_requests *requests; /* the same */
    struct wallclock *own_clock;    /* with a pipeline, whose thread has the tracer's */
    uint64_t horizon_ns, next_horizon_ns;
    struct reorder *reorder;
    struct tree *tree;
    struct flow_output output;
    uint64_t last_ns; /* of the latest record */
    bool saw_syscall, is_out_of_memory;
};

static struct wallclock *wallclock_of(const struct live *live)
{
    return live->own_clock ? live->own_clock : tracer_wallclock(live->tracer);
}

static bool has_set_clock(const struct record *record, size_t size_bytes)
{
    return record->type == RECORD_CALL_EXIT && size_bytes >= sizeof(struct call_exit) &&
           (syscall_at(record->detail)->traits & CALL_SETS_CLOCK) &&
           !((const struct call_exit *)record)->result;
}

/* As soon as the merge delivers it. */
static void take_record(void *context, const struct record *record, size_t size_bytes)
{
    struct live *live = context;

    live->last_ns = record->mono_ns;
    if (has_set_clock(record, size_bytes))
        wallclock_was_set_by(wallclock_of(live), record->mono_ns);
    if (live->probes)
        probes_take(live->probes, record, size_bytes);
    if (live_requests_take(live->requests, record, size_bytes))
        return;
    if (live->stacks)
        record = flow_stacks_resolve(live->stacks, record, size_bytes);
    live->is_out_of_memory |= reorder_take(live->reorder, record, size_bytes) != 0;
}

static void take_gap(void *context, unsigned cpu, uint64_t count, uint64_t mono_ns)
{
    struct live *live = context;

    live_requests_take_gap(live->requests, mono_ns);
    live->is_out_of_memory |= reorder_take_gap(live->reorder, cpu, count, mono_ns) != 0;
}

/* A round's records follow it, so they have all come when the next one is announced. */
static void take_round(void *context, uint64_t horizon_ns)
{
    struct live *live = context;

    wallclock_refresh(live->own_clock);
    live->horizon_ns = live->next_horizon_ns;
    live->next_horizon_ns = horizon_ns;
}

/* In the order of the output. Whatever makes events takes its records here. */
static void take_ordered_record(void *context, const struct record *record, size_t size_bytes)
{
    struct live *live = context;

    live->saw_syscall |= record->type <= RECORD_CALL_AGAIN || record->type == RECORD_CALL_FOUND;
    if (!live_requests_take_ordered(live->requests, record))
        tree_take(live->tree, record, size_bytes);
    flow_output_flush_if_full(&live->output);
}

static void take_ordered_gap(void *context, unsigned cpu, uint64_t count, uint64_t mono_ns)
{
    tree_take_gap(((struct live *)context)->tree, cpu, count, mono_ns);
}

static unsigned widest_pid(void)
{
    char text[32];
    ssize_t length = file_read_text("/proc/sys/kernel/pid_max", text, sizeof(text));

    return length > 4 ? (unsigned)length - 1 : 0;
}

static int connect_parts(struct live *live)
{
    struct writer_options writing = {
        .wallclock = wallclock_of(live),
        .shows_files = live->options->pattern_count || live->options->language,
        .cpu_width = count_digits((uint64_t)sysconf(_SC_NPROCESSORS_CONF) - 1),
        .tid_width = widest_pid(),
    };
    int error = flow_output_open(&live->output, live->options, writing);

    if (error)
        return error;

    struct event_sink sink = live->output.sink;
    if (live->options->report == REPORT_BY_PROCESS) {
        live->census = census_new(live->tracer, live->bpf,
                                  target_options_name_any(&live->options->targets), sink);
        if (!live->census)
            return -EINVAL;
        sink = (struct event_sink){live->census, census_take};
    }

    size_t count = 0;
    const struct function *functions = live->probes ? probes_functions(live->probes, &count) : NULL;
    struct merge_sink ordered = {live, take_ordered_record, .lost = take_ordered_gap};
    live->tree = tree_new(&live->output.pool, functions, count, sink);
    live->reorder = reorder_new(programs_defer_entries(live->bpf), &ordered);
    if (!live->tree || !live->reorder)
        return log_no_memory();
    if (live->probes)
        tree_use_catalog(live->tree, probes_catalog(live->probes));
    if (flow_explains_calls(live->options))
        tree_explain_calls(live->tree, flow_stacks_source(live->stacks), live->options->wants_why);
    return 0;
}

static void count_missed(void *bpf)
{
    programs_count_missed(bpf);
}

static void remove_probes(void *probes)
{
    probes_detach(probes);
}

static int find_open_calls(struct live *live)
{
    if (!bpf_program__autoload(live->bpf->progs.find_open_calls))
        return 0;
    live->scanner = call_scanner_new(live->tracer, live->bpf, live->reorder);
    if (!live->scanner)
        return -EINVAL;
    return live->options->targets.command ? 0 : call_scanner_begin(live->scanner);
}

static struct stack_pipeline *pipeline_of(const struct live *live)
{
    return live->stacks ? flow_stacks_pipeline(live->stacks) : NULL;
}

static int load_and_attach(struct live *live)
{
    if (!live->stacks)
        return TRACER_LOAD(live->tracer, live->bpf) || tracer_attach(live->tracer);

    uint64_t ring_bytes = ringset_choose_bytes(live->options->ring_bytes, DEFAULT_RING_BYTES,
                                               (size_t)sysconf(_SC_NPROCESSORS_ONLN));
    live->own_clock = wallclock_new();
    if (!live->own_clock)
        return loader_explain("follow the clock", -errno);
    return flow_stacks_configure(live->stacks, live->bpf, ring_bytes) ||
           TRACER_LOAD(live->tracer, live->bpf) ||
           stack_pipeline_attach(pipeline_of(live), live->tracer);
}

/* The output is opened last, so that a mistake does not empty a file from an earlier run. */
static int start(struct live *live)
{
    live->bpf = TRACER_OPEN(flow);
    if (!live->bpf)
        return loader_explain("open the BPF programs", -errno);
    probes_choose_programs(live->bpf, live->options);
    if (probes_are_wanted(live->options)) {
        live->probes = probes_new(live->options, live->bpf, tracer_launch(live->tracer));
        if (!live->probes)
            return -EINVAL;
    }
    programs_choose(live->bpf, live->options);
    return live_requests_configure(live->requests, live->bpf->obj,
                                   &live->bpf->rodata->request_config,
                                   &live->bpf->rodata->waits_config) ||
           load_and_attach(live) || (live->probes && probes_attach(live->probes)) ||
           connect_parts(live) ||
           live_requests_attach(live->requests, live->tracer, live->reorder) ||
           find_open_calls(live) ||
           tracer_on_detach(live->tracer, DETACH_RINGS_OPEN, count_missed, live->bpf) ||
           (live->probes &&
            tracer_on_detach(live->tracer, DETACH_RINGS_CLOSED, remove_probes, live->probes)) ||
           (live->stacks ? stack_pipeline_start(pipeline_of(live)) : tracer_start(live->tracer));
}

static bool ran_out_of_memory(const struct live *live)
{
    return live->is_out_of_memory || tree_ran_out_of_memory(live->tree);
}

static bool poll_records(struct live *live)
{
    if (!live->stacks) {
        bool goes_on = tracer_poll(live->tracer, POLL_MS);

        live->horizon_ns = tracer_horizon_ns(live->tracer);
        return goes_on;
    }
    flow_stacks_trim(live->stacks);
    return stack_pipeline_poll(pipeline_of(live), POLL_MS);
}

static int follow(struct live *live)
{
    while (poll_records(live) && !ran_out_of_memory(live)) {
        uint64_t horizon_ns = live->horizon_ns;

        if (programs_defer_entries(live->bpf) &&
            call_scanner_poll(live->scanner, horizon_ns, &horizon_ns))
            return -EIO;
        reorder_release(live->reorder, horizon_ns);
        holdback_advance(live->output.holdback, horizon_ns);
        if (flow_output_flush(&live->output))
            break;
    }
    return 0;
}

static int finish(struct live *live)
{
    uint64_t end_ns = max_u64(tracer_detach(live->tracer), live->last_ns), unsent = 0;
    int error = live->scanner ? call_scanner_finish(live->scanner, end_ns) : 0;

    live_requests_end(live->requests, end_ns);
    reorder_release(live->reorder, UINT64_MAX);
    tree_finish(live->tree, end_ns);
    if (live->census)
        census_finish(live->census, end_ns);
    error |= programs_count_unsent(live->bpf, &unsent);
    error |= programs_read_sums(live->bpf, live->output.writer);
    if (live->scanner)
        unsent -= min_u64(unsent, call_scanner_entry_count(live->scanner));

    struct tracer_counts traced = tracer_counts(live->tracer);
    struct closing_counts counts = {
        .events = tree_event_count(live->tree) + unsent,
        .lost = traced.merge.lost,
        .late = traced.merge.late,
        .skipped = traced.skipped,
        .lost_other = traced.merge.lost_notes,
        .hidden = unsent,
        .mono_ns = end_ns,
        .saw_syscall = live->saw_syscall || unsent,
    };
    live_requests_finish(live->requests);
    error |= flow_output_finish(&live->output, counts);
    live_requests_log(live->requests);
    if (live->probes && !live->output.out.error)
        probes_report(live->probes);
    if (live->stacks && !live->output.out.error)
        flow_stacks_report(live->stacks);
    return ran_out_of_memory(live) ? log_no_memory() : error;
}

static int run(struct live *live)
{
    struct write_behind *behind = write_behind_start(live->output.out.fd);
    int error = follow(live);

    if (live->stacks)
        stack_pipeline_stop(pipeline_of(live));
    else
        tracer_stop(live->tracer);
    write_behind_stop(behind);
    return finish(live) || error;
}

/* If stacks are wanted, puts their pipeline between the tracer and `sink`. */
static int insert_pipeline(struct live *live, struct merge_sink *sink)
{
    struct stack_pipeline_options options = {
        .targets = &live->options->targets,
        .user_only = true,
        /* A waker may be anyone's, and is not to be disturbed. */
        .no_jvm_attach = live->options->wants_why,
        .wants_lines = live->options->wants_lines,
        .sink = *sink};
    struct stacks_listener listener = live_requests_listen(live->requests, &options);

    if (!flow_explains_calls(live->options) && !listener.take)
        return 0;
    options.sink.round = take_round;
    live->stacks = flow_stacks_new(options, flow_explains_calls(live->options), listener);
    if (!live->stacks)
        return log_no_memory();
    *sink = stack_pipeline_sink(pipeline_of(live));
    return 0;
}

int flow_trace_live(struct flow_options *options)
{
    struct live live = {.options = options};
    struct tracer_options tracing = {
        .targets = &options->targets,
        .sink = {.context = &live, .record = take_record, .lost = take_gap},
        .ring_bytes = options->ring_bytes,
        .default_ring_bytes = DEFAULT_RING_BYTES,
        .duration_ns = options->duration_ns,
        .ignores_own_pipeline = !options->output_path,
    };
    int status = EXIT_FAILURE;

    if (options->wants_requests && !(live.requests = live_requests_new(options, &live.output)))
        log_no_memory();
    else if (!insert_pipeline(&live, &tracing.sink))
        live.tracer = tracer_new(&tracing, &status);
    if (live.tracer)
        status = tracer_exit_status(live.tracer, start(&live) || run(&live));
    flow_stacks_free(live.stacks);
    tracer_free(live.tracer);
    wallclock_free(live.own_clock);
    call_scanner_free(live.scanner);
    reorder_free(live.reorder);
    tree_free(live.tree);
    census_free(live.census);
    flow_output_free(&live.output);
    live_requests_free(live.requests);
    probes_free(live.probes);
    flow_bpf__destroy(live.bpf);
    return status;
}
