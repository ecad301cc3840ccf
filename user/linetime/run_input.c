/* CMD | linetime */
#include "linetime/run.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/stop.h"

static int copy_input(struct report *report, struct wallclock *clock, const struct out *out,
                      int stop_fd)
{
    static char data[INPUT_BYTES];
    /* A pipe that has lost its reader polls as an error, so a quiet input does not keep us. */
    struct pollfd events[] = {{STDIN_FILENO, POLLIN, 0}, {stop_fd, POLLIN, 0}, {out->fd, 0, 0}};

    for (bool is_last = false; !is_last && !out->error;) {
        int wait_ms = report_flush(report, clock_kernel_ns());

        /* What had come before a signal is still printed. */
        is_last = stop_is_requested();
        if (poll(events, ARRAY_LEN(events), wait_ms) <= 0)
            continue;
        if (events[2].revents)
            break;
        if (!events[0].revents)
            continue;

        ssize_t count = read(STDIN_FILENO, data, sizeof(data));
        if (!count)
            break;
        if (count < 0 && errno != EINTR && errno != EAGAIN)
            return -errno;

        uint64_t now_ns = clock_kernel_ns();
        wallclock_refresh(clock);
        if (count > 0)
            report_feed(report, data, (size_t)count, now_ns, (struct line_writer){0});
    }
    return 0;
}

int run_on_input(struct linetime_options *options, struct out *out)
{
    int stop_fd = stop_catch_signals();
    struct wallclock *clock = stop_fd < 0 ? NULL : wallclock_new();
    struct report *report =
        clock ? report_new(&options->report, out, clock, clock_kernel_ns()) : NULL;

    if (!report) {
        log_error("cannot start: %s", strerror(errno));
        wallclock_free(clock);
        return EXIT_FAILURE;
    }

    int error = copy_input(report, clock, out, stop_fd);
    wallclock_refresh(clock);
    report_finish(report, clock_kernel_ns());
    if (error)
        log_error("cannot read standard input: %s", strerror(-error));
    report_free(report);
    wallclock_free(clock);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
