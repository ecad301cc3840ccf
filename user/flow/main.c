#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/loader.h"
#include "core/log.h"
#include "core/tracer.h"
#include "flow/functions/probes.h"
#include "flow/holdback.h"
#include "flow/programs.h"
#include "flow.skel.h"
#include "flow/tree.h"
#include "flow/write_behind.h"

#define DEFAULT_RING_BYTES (8 * MIB)
#define POLL_MS 20
#define FLUSH_BYTES (192 * KIB)

/* Records go one way: tracer, tree, holdback, writer, out. */
struct flow {
    struct flow_options options;
    struct tracer *tracer;
    struct flow_bpf *bpf;
    struct probes *probes; /* NULL without -f or --lang */
    struct call_pool pool;
    struct tree *tree;
    struct holdback *holdback;
    struct writer *writer;
    struct out out;
    uint64_t last_ns; /* of the latest record */
};

static void take_record(void *context, const struct record *record, size_t size_bytes)
{
    struct flow *flow = context;

    flow->last_ns = record->mono_ns;
    if (record->type == RECORD_CALL_EXIT &&
        (syscall_at(record->detail)->traits & CALL_SETS_CLOCK) &&
        !((const struct call_exit *)record)->result)
        wallclock_was_set_by(tracer_wallclock(flow->tracer), record->mono_ns);
    if (flow->probes)
        probes_take(flow->probes, record, size_bytes);
    tree_take(flow->tree, record, size_bytes);
    /* Between lines, because CMD may be writing to the same file. */
    if (flow->out.size_bytes >= FLUSH_BYTES)
        out_flush(&flow->out);
}

static void take_gap(void *context, unsigned cpu, uint64_t count, uint64_t mono_ns)
{
    tree_take_gap(((struct flow *)context)->tree, cpu, count, mono_ns);
}

static struct writer *new_writer(struct flow *flow)
{
    const struct flow_options *options = &flow->options;
    struct writer_options writing = {
        .out = &flow->out,
        .wallclock = tracer_wallclock(flow->tracer),
        .time_style = options->time_style,
        .shows_files = options->pattern_count || options->language,
        .uses_colour = wants_colour(flow->out.fd),
        .is_json = options->format == FORMAT_JSON,
        .least_ns = options->least_ns,
    };

    if (options->report == REPORT_BY_PROCESS)
        return process_table_new(&writing, options->targets.pids, options->targets.pid_count);
    if (options->report == REPORT_BY_CALL)
        return call_table_new(&writing);
    if (options->format == FORMAT_CHROME)
        return chrome_writer_new(&writing);
    return writing.is_json ? json_writer_new(&writing) : text_writer_new(&writing);
}

static int connect_parts(struct flow *flow)
{
    flow->writer = new_writer(flow);
    if (!flow->writer)
        return log_no_memory();

    struct event_sink sink = {flow->writer, flow->writer->take};
    flow->holdback = holdback_new(&flow->pool, flow->options.least_ns, sink);
    if (flow->options.report == REPORT_EVENTS)
        sink = (struct event_sink){flow->holdback, holdback_take};

    size_t count = 0;
    const struct function *functions = flow->probes ? probes_functions(flow->probes, &count) : NULL;
    flow->tree = tree_new(&flow->pool, functions, count, sink);
    return flow->holdback && flow->tree ? 0 : log_no_memory();
}

static void count_missed(void *bpf)
{
    programs_count_missed(bpf);
}

static void remove_probes(void *probes)
{
    probes_detach(probes);
}

/* The output is opened last, so that a mistake does not empty a file from an earlier run. */
static int start(struct flow *flow)
{
    flow->bpf = TRACER_OPEN(flow);
    if (!flow->bpf)
        return loader_explain("open the BPF programs", -errno);
    programs_choose(flow->bpf, &flow->options);
    if (flow->options.pattern_count || flow->options.language) {
        flow->probes = probes_new(&flow->options, flow->bpf, tracer_launch(flow->tracer));
        if (!flow->probes)
            return -EINVAL;
    }
    return TRACER_LOAD(flow->tracer, flow->bpf) || tracer_attach(flow->tracer) ||
           (flow->probes && probes_attach(flow->probes)) ||
           out_open(&flow->out, flow->options.output_path) || connect_parts(flow) ||
           tracer_on_detach(flow->tracer, DETACH_RINGS_OPEN, count_missed, flow->bpf) ||
           (flow->probes &&
            tracer_on_detach(flow->tracer, DETACH_RINGS_CLOSED, remove_probes, flow->probes)) ||
           tracer_start(flow->tracer);
}

static void report_counts(const struct closing_counts *counts, enum flow_report report)
{
    if (report == REPORT_BY_PROCESS) {
        log_status("%" PRIu64 " lost, %" PRIu64 " late, %" PRIu64 " skipped", counts->lost_other,
                   counts->late, counts->skipped);
        return;
    }
    log_status("%" PRIu64 " events, %" PRIu64 " lost, %" PRIu64 " late, %" PRIu64 " skipped%s",
               counts->events, counts->lost, counts->late, counts->skipped,
               counts->lost ? "; if a ring was full, a larger --buffer or a narrower -e helps"
                            : "");
    if (counts->lost_other)
        log_warning("%" PRIu64 " forks, execs, exits, signals or waits were lost too",
                    counts->lost_other);
}

static int run(struct flow *flow)
{
    struct write_behind *behind = write_behind_start(flow->out.fd);

    while (tracer_poll(flow->tracer, POLL_MS) && !tree_ran_out_of_memory(flow->tree)) {
        holdback_advance(flow->holdback, tracer_horizon_ns(flow->tracer));
        if (out_flush(&flow->out))
            break;
    }
    tracer_stop(flow->tracer);
    write_behind_stop(behind);

    uint64_t end_ns = max_u64(tracer_detach(flow->tracer), flow->last_ns);
    tree_finish(flow->tree, end_ns);
    holdback_advance(flow->holdback, UINT64_MAX);

    struct tracer_counts traced = tracer_counts(flow->tracer);
    struct closing_counts counts = {
        .events = tree_event_count(flow->tree),
        .lost = traced.merge.lost,
        .late = traced.merge.late,
        .skipped = traced.skipped,
        .lost_other = traced.merge.lost_notes,
        .hidden = holdback_hidden_count(flow->holdback),
        .mono_ns = end_ns,
    };
    flow->writer->finish(flow->writer, &counts);

    int error = out_close(&flow->out);
    if (!flow->out.error)
        report_counts(&counts, flow->options.report);
    return tree_ran_out_of_memory(flow->tree) ? log_no_memory() : error;
}

static void release(struct flow *flow)
{
    tracer_free(flow->tracer);
    holdback_free(flow->holdback);
    tree_free(flow->tree);
    writer_free(flow->writer);
    probes_free(flow->probes);
    flow_bpf__destroy(flow->bpf);
    call_pool_clear(&flow->pool);
    out_free(&flow->out);
    flow_options_free(&flow->options);
}

int main(int argc, char **argv)
{
    struct flow flow = {.out = OUT_MEMORY};
    int status;

    if (flow_options_parse(&flow.options, argc, argv, &status)) {
        struct tracer_options tracing = {
            .targets = &flow.options.targets,
            .sink = {.context = &flow, .record = take_record, .lost = take_gap},
            .ring_bytes = flow.options.ring_bytes,
            .default_ring_bytes = DEFAULT_RING_BYTES,
            .duration_ns = flow.options.duration_ns,
            .ignores_own_pipeline = !flow.options.output_path,
        };

        flow.tracer = tracer_new(&tracing, &status);
    }
    if (flow.tracer)
        status = tracer_exit_status(flow.tracer, start(&flow) || run(&flow));
    release(&flow);
    return status;
}
