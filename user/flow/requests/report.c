#include "flow/requests/report.h"

#include <errno.h>

#include "requests/sums.h"

#define MOST_LABELS 10000

static void release(void *shown)
{
    shown_request_free(shown);
}

static const struct event_plugin plugin = {write_request_text, write_request_json,
                                           write_request_chrome, release};

bool request_report_wants(const struct request_report *report, const struct request *request)
{
    const struct flow_options *options = report->output->options;

    return request->duration_ns >= options->least_ns &&
           (request->is_error || !options->wants_failures_only);
}

void request_report_count(struct request_report *report, const struct request *request)
{
    if (!request_report_wants(report, request))
        return;
    if (!report->sums)
        report->sums = request_sums_new(MOST_LABELS);
    if (!report->sums || request_sums_add(report->sums, request))
        report->output->out.error = -ENOMEM;
}

void request_report_show(struct request_report *report, struct shown_request *shown)
{
    const struct event_sink *sink = &report->output->sink;

    shown->listing = &report->listing;
    sink->take(sink->context, &(struct event){.type = EVENT_PLUGIN,
                                              .pid = shown->request->pid,
                                              .tid = shown->request->tid,
                                              .mono_ns = shown->request->mono_ns,
                                              .plugin = &plugin,
                                              .data = shown});
}

void request_report_finish(struct request_report *report, const struct request_counts *counts)
{
    struct flow_output *output = report->output;
    const struct flow_options *options = output->options;

    holdback_advance(output->holdback, UINT64_MAX);
    if (options->report == REPORT_BY_CALL) {
        size_t count = 0;
        struct request_sum *sums = report->sums ? request_sums_list(report->sums, &count) : NULL;

        write_request_table(output->writer, sums, count);
    } else if (options->format == FORMAT_TEXT && !report->listing.first_ns) {
        write_request_heading(output->writer);
    }
    if (counts && options->format == FORMAT_JSON)
        write_request_counts_json(&output->out, counts);
}

void request_report_free(struct request_report *report)
{
    request_sums_free(report->sums);
}
