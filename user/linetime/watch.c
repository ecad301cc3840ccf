#include "linetime/watch.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "core/clock.h"
#include "core/loader.h"
#include "core/log.h"
#include "core/syscall_hooks.h"
#include "linetime/records.h"

#include "linetime.skel.h"

#define DEFAULT_RING_BYTES (8 * MIB)
#define MOST_SEGMENTS 500000
#define CATCH_UP_PATIENCE_NS NS_PER_SEC
#define KERNEL_MINOR_BITS 20

struct watch {
    const struct linetime_options *options;
    struct tracer *tracer;
    struct linetime_bpf *skeleton;
    struct line_report *report;
    struct timeline *timeline;
    struct record_reader reader;
    uint64_t file_key, lost_bytes;
    bool has_text, is_over;
};

static void take_losses(struct watch *watch, struct write_losses losses, uint64_t now_ns)
{
    if (losses.size_bytes <= watch->lost_bytes)
        return;
    report_gap(watch->report, losses.size_bytes - watch->lost_bytes,
               min_u64(losses.gap_ns, now_ns));
    watch->lost_bytes = losses.size_bytes;
}

static void take_write(struct watch *watch, const struct write_record *write)
{
    const struct record *header = &write->header;

    take_losses(watch, write->losses, header->mono_ns);
    /* Half a line of stdout and a line of stderr are not one line, unless they share a file. */
    if (write->file_key != watch->file_key)
        report_break_line(watch->report);
    watch->file_key = write->file_key;
    watch->has_text = true;
    report_feed(watch->report, (const char *)(write + 1), write->size_bytes, header->mono_ns,
                (struct line_writer){header->pid, (int)header->detail});
}

static void on_record(void *context, const struct record *record, size_t size_bytes)
{
    struct watch *watch = context;
    const struct write_record *write = (const struct write_record *)record;

    if (watch->timeline)
        record_reader_take(&watch->reader, record, size_bytes);
    if (record->type == RECORD_WRITE && size_bytes >= sizeof(*write) &&
        write->size_bytes <= size_bytes - sizeof(*write))
        take_write(watch, write);
}

static void on_lost(void *context, unsigned cpu, uint64_t count, uint64_t mono_ns)
{
    struct watch *watch = context;

    (void)cpu, (void)count, (void)mono_ns;
    if (watch->timeline)
        timeline_gap(watch->timeline);
}

static void choose_programs(struct watch *watch, bool has_terminal)
{
    const char *unwanted_hook = has_terminal ? "sys_exit_" : "sys_enter_";
    struct bpf_program *program;

    syscall_hooks_choose(watch->skeleton->obj, true);
    bpf_object__for_each_program (program, watch->skeleton->obj) {
        const char *name = bpf_program__name(program);

        if (!strncmp(name, unwanted_hook, strlen(unwanted_hook)) ||
            (!watch->timeline && !strncmp(name, "explain_", strlen("explain_"))))
            bpf_program__set_autoload(program, false);
    }
    bpf_program__set_autoload(watch->skeleton->progs.find_targets, !has_terminal);
    bpf_program__set_autoload(watch->skeleton->progs.follow_outputs, !has_terminal);
}

static int add_terminal(struct watch *watch, const struct terminal *terminal)
{
    struct stat status;
    uint8_t value = 0;

    if (fstat(terminal_slave_fd(terminal), &status))
        return loader_explain("identify the pseudo-terminal", -errno);

    uint64_t key =
        file_key(major(status.st_dev) << KERNEL_MINOR_BITS | minor(status.st_dev), status.st_ino);
    int error = bpf_map__update_elem(watch->skeleton->maps.outputs, &key, sizeof(key), &value,
                                     sizeof(value), BPF_ANY);
    return error ? loader_explain("identify the pseudo-terminal", error) : 0;
}

static int load(struct watch *watch, const struct terminal *terminal)
{
    const struct linetime_options *options = watch->options;

    if (options->explains && !(watch->timeline = timeline_new(MOST_SEGMENTS)))
        return log_no_memory();
    watch->skeleton = TRACER_OPEN(linetime);
    if (!watch->skeleton)
        return loader_explain("open the BPF programs", -errno);

    struct linetime_config *config = &watch->skeleton->rodata->linetime_config;
    config->explains = options->explains;
    config->dates_gaps_by_end = options->report.order == ORDER_REPORT_AFTER;
    record_reader_init(&watch->reader, watch->timeline, &watch->skeleton->rodata->calls_config,
                       config);
    choose_programs(watch, terminal);

    int error = TRACER_LOAD(watch->tracer, watch->skeleton);
    if (!error && terminal)
        error = add_terminal(watch, terminal);
    return error ? error : tracer_attach(watch->tracer);
}

struct watch *watch_new(struct linetime_options *options, struct terminal *terminal,
                        int *exit_status)
{
    struct watch *watch = calloc(1, sizeof(*watch));
    struct tracer_options tracing = {
        .targets = &options->targets,
        .sink = {.context = watch, .record = on_record, .lost = on_lost},
        .ring_bytes = options->ring_bytes,
        .default_ring_bytes = DEFAULT_RING_BYTES,
        .ignores_own_pipeline = !terminal,
        .after_fork = terminal_enter,
        .after_fork_context = terminal};

    *exit_status = EXIT_FAILURE;
    if (!watch) {
        log_no_memory();
        return NULL;
    }
    watch->options = options;
    watch->tracer = tracer_new(&tracing, exit_status);
    if (watch->tracer && !load(watch, terminal))
        return watch;
    watch_free(watch);
    return NULL;
}

void watch_free(struct watch *watch)
{
    if (!watch)
        return;
    tracer_free(watch->tracer);
    linetime_bpf__destroy(watch->skeleton);
    record_reader_release(&watch->reader);
    timeline_free(watch->timeline);
    free(watch);
}

struct tracer *watch_tracer(const struct watch *watch)
{
    return watch->tracer;
}

static void deliver(struct watch *watch, int timeout_ms)
{
    if (!watch->is_over && !tracer_poll(watch->tracer, timeout_ms))
        watch_stop(watch);
}

static void explain(void *context, uint64_t begin_ns, uint64_t end_ns, struct causes *causes)
{
    struct watch *watch = context;
    uint64_t give_up_ns = clock_kernel_ns() + CATCH_UP_PATIENCE_NS;

    /* Text from CMD's terminal arrives ahead of the records. */
    while (tracer_launch(watch->tracer) && !watch->is_over &&
           tracer_horizon_ns(watch->tracer) < end_ns && clock_kernel_ns() < give_up_ns)
        deliver(watch, 0);
    timeline_explain(watch->timeline, begin_ns, end_ns, causes);
}

static int find_targets(struct watch *watch)
{
    struct bpf_link *link = bpf_program__attach_iter(watch->skeleton->progs.find_targets, NULL);
    int error = tracer_keep_link(watch->tracer, link, "look at the targets");

    if (!error && (error = loader_run_iterator(link, NULL)))
        loader_explain("look at the targets", error);
    return error;
}

int watch_start(struct watch *watch, struct line_report *report)
{
    int error = tracer_launch(watch->tracer) ? 0 : find_targets(watch);

    watch->report = report;
    if (watch->timeline)
        report_set_explainer(report, (struct step_explainer){explain, watch});
    return error ? error : tracer_start(watch->tracer);
}

bool watch_poll(struct watch *watch, int timeout_ms)
{
    deliver(watch, timeout_ms);

    struct write_losses losses = watch->skeleton->bss->write_losses;
    uint64_t horizon_ns = tracer_horizon_ns(watch->tracer);
    if (watch->is_over)
        return false;
    /* No later write may come to tell of a gap. */
    if (losses.gap_ns + NS_PER_SEC < horizon_ns)
        take_losses(watch, losses, horizon_ns);
    if (watch->timeline)
        timeline_trim(watch->timeline, report_step_begin_ns(watch->report), horizon_ns);
    return true;
}

void watch_stop(struct watch *watch)
{
    if (watch->is_over)
        return;
    watch->is_over = true;
    tracer_stop(watch->tracer);
    take_losses(watch, watch->skeleton->bss->write_losses, clock_kernel_ns());
}

void watch_report_losses(const struct watch *watch)
{
    struct tracer_counts counts = tracer_counts(watch->tracer);
    uint64_t lost = counts.merge.lost + counts.merge.lost_notes;

    if (watch->lost_bytes)
        log_warning("%" PRIu64 " bytes of output were lost: they overran --buffer, or were not in "
                    "the writer's memory (see LIMITS in man linetime)",
                    watch->lost_bytes);
    if (lost)
        log_warning("%" PRIu64 " scheduler events were lost, and their time counts as not seen; "
                    "raise --buffer",
                    lost);
    if (counts.skipped)
        log_warning("the kernel skipped up to %" PRIu64 " events", counts.skipped);
    if (!tracer_launch(watch->tracer) && !watch->has_text && !watch->lost_bytes)
        log_status("nothing was written to stdout or stderr; a program may buffer its output when "
                   "that is no terminal");
}
