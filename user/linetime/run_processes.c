/* linetime -p PID */
#include "linetime/run.h"

#include <stdlib.h>

#include "core/clock.h"
#include "core/log.h"
#include "linetime/watch.h"

#define POLL_MS 25

static bool has_lost_reader(const struct out *out)
{
    return out->error || poll(&(struct pollfd){.fd = out->fd}, 1, 0) > 0;
}

int run_on_processes(struct linetime_options *options, struct out *out)
{
    int status;
    struct watch *watch = watch_new(options, NULL, &status);

    if (!watch)
        return status;

    struct tracer *tracer = watch_tracer(watch);
    struct line_report *report =
        report_new(&options->report, out, tracer_wallclock(tracer), clock_kernel_ns());
    int error = report ? watch_start(watch, report) : log_no_memory();
    if (!error) {
        while (!has_lost_reader(out) && watch_poll(watch, POLL_MS))
            report_flush(report, clock_kernel_ns());

        watch_stop(watch);
        report_finish(report, tracer_detach(tracer));
        if (!has_lost_reader(out))
            watch_report_losses(watch);
    }
    status = tracer_exit_status(tracer, error);
    report_free(report);
    watch_free(watch);
    return status;
}
