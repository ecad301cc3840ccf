#include "flow/report.h"

#include <inttypes.h>

#include "calls/relatives.h"
#include "core/cpus.h"
#include "core/log.h"
#include "core/out_file.h"

#define MOST_DEFAULT_THREADS 5

static struct writer *new_writer(const struct flow_options *options,
                                 const struct writer_options *writing)
{
    if (options->report == REPORT_BY_PROCESS)
        return process_table_new(writing);
    if (options->report == REPORT_BY_CALL)
        return call_table_new(writing);
    if (options->format == FORMAT_CHROME)
        return chrome_writer_new(writing);
    return writing->is_json ? json_writer_new(writing) : text_writer_new(writing);
}

/* The targets keep most of the machine. More than five only wait for the one that merges. */
static size_t count_threads(const struct flow_options *options)
{
    return options->thread_count ? options->thread_count
                                 : min_u64(1 + cpus_allowed_count() / 4, MOST_DEFAULT_THREADS);
}

int flow_output_open(struct flow_output *output, const struct flow_options *options,
                     struct writer_options writing)
{
    int error = out_open(&output->out, options->output_path);

    if (error)
        return error;
    output->options = options;
    writing.out = &output->out;
    writing.time_style = options->time_style;
    writing.uses_colour = wants_colour(output->out.fd);
    writing.is_json = options->format == FORMAT_JSON;
    writing.has_requests = options->wants_requests;
    writing.least_ns = options->least_ns;
    writing.least_wait_ns = flow_least_explained_ns(options);
    output->writer = new_writer(options, &writing);
    if (!output->writer)
        return log_no_memory();

    struct event_sink sink = {output->writer, output->writer->take};
    size_t helper_count = count_threads(options) - 1;
    /* A saved trace is read no faster than it is printed, and requests have a listing of their own.
     */
    if (helper_count && output->writer->format && !writing.is_saved && !writing.has_requests) {
        output->formatters = formatters_new(
            output->writer, writing.is_json ? json_writer_new : text_writer_new, helper_count);
        if (!output->formatters)
            return log_no_memory();
        sink = (struct event_sink){output->formatters, formatters_take};
    }
    output->inflation = (struct inflation){.sink = sink, .least_ns = options->least_ns};
    output->holdback =
        holdback_new(&output->pool, options->report == REPORT_EVENTS ? options->least_ns : 0,
                     writing.shows_files || writing.is_saved
                         ? (struct event_sink){&output->inflation, inflation_take}
                         : output->inflation.sink);
    output->sink = (struct event_sink){output->holdback, holdback_take};
    output->filter = (struct call_filter){.sink = output->sink,
                                          .wants_failures_only = options->wants_failures_only,
                                          .globs = options->paths,
                                          .glob_count = options->path_count,
                                          .text = OUT_MEMORY};
    if (options->wants_failures_only || options->path_count)
        output->sink = (struct event_sink){&output->filter, call_filter_take};
    return output->holdback ? 0 : log_no_memory();
}

void flow_output_free(struct flow_output *output)
{
    holdback_free(output->holdback);
    inflation_clear(&output->inflation);
    formatters_free(output->formatters);
    writer_free(output->writer);
    call_pool_clear(&output->pool);
    if (!output->options)
        return;
    out_free(&output->filter.text);
    out_free(&output->out);
}

int flow_output_flush(struct flow_output *output)
{
    formatters_settle(output->formatters);
    return out_flush(&output->out);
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

static void suggest_relatives(const struct call_selection *selection)
{
    struct out names = OUT_MEMORY;

    write_call_relatives(&names, selection);
    if (names.size_bytes)
        log_status("no call matched -e; the program may use a near relative: try -e %s",
                   out_string(&names));
    out_free(&names);
}

int flow_output_finish(struct flow_output *output, struct closing_counts counts)
{
    const struct flow_options *options = output->options;

    holdback_advance(output->holdback, UINT64_MAX);
    formatters_settle(output->formatters);
    counts.hidden += holdback_hidden_count(output->holdback) + output->filter.hidden_count;
    if (options->report != REPORT_EVENTS)
        counts.hidden = 0;
    output->writer->finish(output->writer, &counts);

    int error = out_close(&output->out);
    if (output->out.error)
        return error;
    if (!counts.saw_syscall && !counts.lost && options->report != REPORT_BY_PROCESS)
        suggest_relatives(&options->selection);
    inflation_report(&output->inflation);
    report_counts(&counts, options->report);
    return error;
}
