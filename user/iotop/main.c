/* iotop-bpf: closes an interval at each tick, and hands it to the outputs that were asked for. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/out_file.h"
#include "core/stop.h"
#include "iotop/formats.h"
#include "iotop/metrics.h"
#include "iotop/screen/screen.h"
#include "iotop/server.h"

/* Often enough to name a short-lived cgroup before it is removed. */
#define POLL_MS 100
#define PARTING_ROWS 20

struct run {
    struct options options;
    struct collector *collector;
    struct playback *playback;
    struct accounts *accounts;
    struct io_report report;
    struct out out;
    struct screen *screen;
    struct listener listener;
    struct metrics *metrics;
    struct server *server;
    uint64_t intervals;
    bool has_lost_targets;
};

static int publish_metrics(struct run *run)
{
    struct out page = OUT_MEMORY;
    int error = metrics_add_interval(run->metrics, run->accounts);

    metrics_write(run->metrics, run->accounts, &page);
    if (!error && run->server)
        error = server_publish(run->server, &page);
    if (error)
        log_no_memory();
    if (!error && !run->server && !(run->server = server_new(&run->listener, &page)))
        error = -1;
    out_free(&page);
    return error;
}

static int print_interval(struct run *run)
{
    const struct options *options = &run->options;
    bool is_first = run->intervals == 1;

    if (report_build(&run->report, run->accounts, options->view, &options->selection))
        return log_no_memory();
    if (options->format == FORMAT_JSON)
        write_json(&run->out, &run->report, "interval");
    else if (options->format == FORMAT_CSV)
        write_csv(&run->out, &run->report, is_first && options->quietness < 2);
    else
        write_text(&run->out, &run->report,
                   &(struct text_style){
                       .has_summary = options->quietness < 3,
                       .has_titles = !options->quietness || (options->quietness == 1 && is_first),
                       .has_timestamps = options->has_timestamps,
                   });
    out_flush(&run->out);
    return 0;
}

static int show_interval(struct run *run)
{
    int error = run->metrics ? publish_metrics(run) : 0;

    run->intervals++;
    if (error || run->options.format == FORMAT_NONE)
        return error;
    return run->screen ? screen_draw(run->screen) : print_interval(run);
}

/* The last line of JSON; or, when the screen closes by itself, what it would have left to read. */
static int print_totals(struct run *run)
{
    const struct options *options = &run->options;
    struct row_selection selection = options->selection;
    enum view_kind kind = options->view;

    selection.is_total = true;
    if (options->format == FORMAT_SCREEN) {
        selection.only_active = true;
        selection.max_rows = selection.max_rows ? selection.max_rows : PARTING_ROWS;
        kind = ledger_view(run->accounts->ledger, kind) ? kind : BY_PROCESS;
    }
    view_finish(ledger_view(run->accounts->ledger, kind));
    if (report_build(&run->report, run->accounts, kind, &selection))
        return log_no_memory();
    if (options->format == FORMAT_JSON)
        write_json(&run->out, &run->report, "total");
    else
        write_text(&run->out, &run->report,
                   &(struct text_style){.has_summary = true, .has_titles = true});
    return 0;
}

/* Waits for the end of the interval. Returns 1 then, 0 if the trace is over, or an error. */
static int wait_for_tick(struct run *run, uint64_t due_ns)
{
    for (;;) {
        uint64_t now_ns = clock_kernel_ns(), wait_ms = POLL_MS;

        if (!run->screen || !screen_is_paused(run->screen)) {
            if (now_ns >= due_ns)
                return !stop_is_requested();
            wait_ms = min_u64(wait_ms, (due_ns - now_ns + NS_PER_MS - 1) / NS_PER_MS);
        }
        if (!tracer_poll(collector_tracer(run->collector), (int)wait_ms)) {
            run->has_lost_targets = !stop_is_requested();
            return 0;
        }

        int error = run->screen ? screen_read_keys(run->screen) : 0;
        if (error)
            return error;
    }
}

static int count_intervals(struct run *run)
{
    const struct options *options = &run->options;
    uint64_t due_ns = clock_kernel_ns();
    int error = 0;

    /* The totals so far are known without waiting, so they are the first interval. */
    if (options->selection.has_lifetime && !options->targets.command && !run->screen)
        error = show_interval(run);
    for (bool is_last = options->iterations && run->intervals == options->iterations;
         !error && !is_last && !run->out.error;) {
        /* After a pause or a stop, one long interval and no burst of short ones. */
        due_ns += options->interval_ns;
        if (due_ns < clock_kernel_ns() + options->interval_ns / 2)
            due_ns = clock_kernel_ns() + options->interval_ns;

        int outcome = wait_for_tick(run, due_ns);
        is_last = !outcome || run->intervals + 1 == options->iterations;
        error = outcome < 0 ? outcome : collector_tick(run->collector, is_last);
        if (!error)
            error = show_interval(run);
    }
    return error;
}

static int open_outputs(struct run *run)
{
    const struct options *options = &run->options;

    if (out_open(&run->out, options->output))
        return -1;
    if (options->serves_metrics) {
        size_t max_names = options->selection.max_rows;

        run->metrics =
            metrics_new(options->metrics_view, max_names ? max_names : METRICS_DEFAULT_NAMES);
        if (!run->metrics)
            return log_no_memory();
        if (listen_open(&options->metrics_address, &run->listener) || publish_metrics(run))
            return -1;
        log_status("serving http://%s/metrics", run->listener.name);
    }
    return 0;
}

static void warn_of_losses(const struct run *run)
{
    struct out text = OUT_MEMORY;

    losses_describe(&run->accounts->total.losses, &text);
    if (text.size_bytes)
        log_warning("%s", out_string(&text));
    out_free(&text);
}

static int trace(struct run *run)
{
    enum iotop_format format = run->options.format;

    run->accounts = collector_accounts(run->collector);
    if (open_outputs(run) || tracer_start(collector_tracer(run->collector)))
        return -1;
    if (format == FORMAT_SCREEN && !(run->screen = screen_new(run->collector, NULL, &run->options)))
        return -1;

    int error = count_intervals(run);
    screen_free(run->screen);
    if (!error && (format == FORMAT_JSON || (format == FORMAT_SCREEN && run->has_lost_targets)))
        error = print_totals(run);
    out_flush(&run->out);
    warn_of_losses(run);
    return error;
}

static int browse(struct run *run)
{
    struct pollfd events[] = {{STDIN_FILENO, POLLIN, 0}, {stop_catch_signals(), POLLIN, 0}};
    int error = playback_next(run->playback);

    playback_rest(run->playback);
    if (error < 0 || !(run->screen = screen_new(NULL, run->playback, &run->options)))
        return -1;
    for (error = 0; !error && !stop_is_requested();) {
        poll(events, ARRAY_LEN(events), POLL_MS);
        error = screen_read_keys(run->screen);
    }
    screen_free(run->screen);
    return error;
}

static int print_recorded(struct run *run)
{
    const struct options *options = &run->options;
    int outcome = out_open(&run->out, options->output) ? -1 : 1;

    while (outcome > 0 && !run->out.error &&
           (!options->iterations || run->intervals < options->iterations)) {
        outcome = playback_next(run->playback);
        if (outcome > 0 && show_interval(run))
            outcome = -1;
    }
    if (outcome >= 0 && options->format == FORMAT_JSON)
        outcome = print_totals(run);
    warn_of_losses(run);
    return outcome < 0;
}

static int read_recording(struct run *run)
{
    run->playback = playback_new(&run->options);
    if (!run->playback)
        return EXIT_FAILURE;
    run->accounts = playback_accounts(run->playback);

    bool has_failed = run->options.format == FORMAT_SCREEN ? browse(run) : print_recorded(run);
    has_failed |= out_close(&run->out) != 0;
    return has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    struct run run = {.out = OUT_MEMORY, .listener.fd = -1};
    int status;

    if (!options_parse(&run.options, argc, argv, &status))
        run.collector = NULL;
    else if (run.options.recording)
        status = read_recording(&run);
    else
        run.collector = collector_new(&run.options, &status);
    if (run.collector) {
        bool has_failed = trace(&run);

        has_failed |= out_close(&run.out) != 0;
        status = tracer_exit_status(collector_tracer(run.collector), has_failed);
    }
    if (run.listener.fd >= 0)
        close(run.listener.fd);
    server_free(run.server);
    metrics_free(run.metrics);
    report_release(&run.report);
    collector_free(run.collector);
    playback_free(run.playback);
    options_release(&run.options);
    return status;
}
