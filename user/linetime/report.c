#include "linetime/report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/json.h"
#include "core/log.h"
#include "linetime/live.h"
#include "linetime/slowest.h"

#define SLOWEST_TEXT_BYTES (4 * KIB)

struct line_report {
    struct report_options options;
    struct out *out, prompts;
    struct steps steps;
    struct line_layout layout;
    struct live_line live;
    struct slowest slowest;
    struct step_explainer explainer;
    struct causes causes;
    uint64_t start_ns, latest_ns;
    uint64_t gap_number, gap_bytes, gap_count; /* the latest gap, which passes for a line */
    bool is_in_line, is_hiding;
};

static void close_line(struct line_report *report)
{
    if (report->is_in_line)
        out_char(report->out, '\n');
    report->is_in_line = false;
}

static void write_step(struct line_report *report, struct out *out, const char *type,
                       const struct step *step, const struct causes *causes)
{
    if (!report->options.is_json) {
        layout_text(&report->layout, out, step, causes);
        return;
    }

    struct step line = *step;
    line.number -= report->gap_count;
    layout_json(&report->layout, out, type, &line, causes);
}

static void keep_slow(struct line_report *report, const struct step *step,
                      const struct causes *causes)
{
    struct out *text = slowest_add(&report->slowest, step->duration_ns, step->number);
    struct step shortened = *step;

    if (!text) {
        report->out->error = -ENOMEM;
        return;
    }
    shortened.size_bytes = min_u64(step->size_bytes, SLOWEST_TEXT_BYTES);
    shortened.overflow = NULL;
    shortened.has_newline = true;
    write_step(report, text, "slowest", &shortened, causes);
}

static void write_gap(struct line_report *report, const struct step *step)
{
    struct json json = {.out = report->out};

    report->gap_count++;
    if (!report->options.is_json) {
        layout_text(&report->layout, report->out, step, NULL);
        return;
    }
    json_open(&json, NULL);
    json_string(&json, "type", "lost");
    json_u64(&json, "bytes", report->gap_bytes);
    json_u64(&json, "duration_ns", step->duration_ns);
    json_close_line(&json);
}

static void take_step(void *context, const struct step *step)
{
    struct line_report *report = context;
    const struct causes *causes = NULL;

    if (report->live.is_shown)
        live_erase(&report->live);
    if (step->number == report->gap_number) {
        write_gap(report, step);
        return;
    }
    if (!step->is_remainder) {
        if (report->explainer.explain && step->duration_ns >= report->options.slow_ns) {
            report->explainer.explain(report->explainer.context, step->begin_ns,
                                      step->begin_ns + step->duration_ns, &report->causes);
            causes = &report->causes;
        }
        if (slowest_wants(&report->slowest, step->duration_ns))
            keep_slow(report, step, causes);
        report->is_hiding = step->duration_ns < report->options.min_ns;
    }
    if (report->is_hiding)
        return;
    write_step(report, report->out, "line", step, causes);
    report->is_in_line = !step->has_newline && !report->options.is_json;
}

static void choose_live_mode(struct line_report *report)
{
    const char *terminal = getenv("TERM");

    if (report->layout.is_terminal && !(terminal && !strcmp(terminal, "dumb"))) {
        report->live = (struct live_line){.mode = LIVE_TIMER, .out = report->out};
    } else if (report->options.shows_prompts && isatty(STDERR_FILENO)) {
        out_init_fd(&report->prompts, STDERR_FILENO, "standard error");
        report->live = (struct live_line){.mode = LIVE_PROMPTS, .out = &report->prompts};
    }
}

struct line_report *report_new(const struct report_options *options, struct out *out,
                               const struct wallclock *clock, uint64_t start_ns)
{
    struct line_report *report = calloc(1, sizeof(*report));

    if (!report)
        return NULL;
    report->options = *options;
    report->out = out;
    report->start_ns = report->latest_ns = start_ns;
    report->slowest.limit = options->slowest_count;
    report->layout = (struct line_layout){.clock = clock,
                                          .slow_ns = options->slow_ns,
                                          .is_json = options->is_json,
                                          .shows_wallclock = options->shows_wallclock,
                                          .is_terminal = !options->is_json && isatty(out->fd),
                                          .has_colour = !options->is_json && wants_colour(out->fd)};
    steps_init(&report->steps, options->order, start_ns, take_step, report);
    choose_live_mode(report);
    return report;
}

void report_free(struct line_report *report)
{
    if (!report)
        return;
    steps_release(&report->steps);
    slowest_release(&report->slowest);
    out_free(&report->prompts);
    free(report);
}

void report_set_explainer(struct line_report *report, struct step_explainer explainer)
{
    report->explainer = explainer;
}

void report_feed(struct line_report *report, const char *data, size_t size_bytes, uint64_t now_ns,
                 struct line_writer writer)
{
    report->latest_ns = max_u64(report->latest_ns, now_ns);
    live_note(&report->live, &report->steps, data, size_bytes);
    steps_feed(&report->steps, data, size_bytes, report->latest_ns, writer);
}

void report_break_line(struct line_report *report)
{
    if (steps_line_is_open(&report->steps))
        report_feed(report, "\n", 1, report->steps.last_byte_ns, report->steps.writer);
}

void report_gap(struct line_report *report, uint64_t size_bytes, uint64_t now_ns)
{
    char text[64];
    int length = snprintf(text, sizeof(text), "[linetime: %" PRIu64 " bytes lost]", size_bytes);

    report_break_line(report);
    /* This ends the step before, which may be a gap too. */
    report_feed(report, text, (size_t)length, now_ns, (struct line_writer){0});
    report->gap_number = report->steps.number;
    report->gap_bytes = size_bytes;
    report_break_line(report);
}

uint64_t report_step_begin_ns(const struct line_report *report)
{
    return report->steps.begin_ns;
}

int report_flush(struct line_report *report, uint64_t now_ns)
{
    int wait_ms = live_refresh(&report->live, &report->layout, &report->steps, now_ns);

    out_flush(report->out);
    return wait_ms;
}

static void write_slowest(struct line_report *report)
{
    close_line(report);
    slowest_sort(&report->slowest);
    if (!report->options.is_json)
        out_str(report->out, "Slowest:\n");
    for (size_t i = 0; i < report->slowest.count; i++) {
        const struct out *text = &report->slowest.heap[i].text;

        out_bytes(report->out, text->data, text->size_bytes);
    }
}

void report_finish(struct line_report *report, uint64_t now_ns)
{
    now_ns = max_u64(report->latest_ns, now_ns);
    live_erase(&report->live);
    steps_finish(&report->steps, now_ns);
    if (report->slowest.count)
        write_slowest(report);
    if (report->options.shows_totals || report->layout.is_terminal)
        close_line(report);
    if (report->options.shows_totals)
        layout_totals(&report->layout, report->out, report->start_ns, now_ns,
                      report->steps.number - report->gap_count);
    out_flush(report->out);
}
