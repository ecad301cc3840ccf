/* CMD | linetime */
#include "linetime/run.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/stop.h"

/* Ctrl-C reaches the program too, which may have some last words. */
#define LAST_WORDS_MS 200

/* Returns 1 at the end of the input, 0 before it, or a negative errno. */
static int read_input(struct line_report *report, struct wallclock *clock)
{
    static char data[INPUT_BYTES];
    ssize_t count = read(STDIN_FILENO, data, sizeof(data));

    if (count <= 0)
        return !count ? 1 : errno == EINTR || errno == EAGAIN ? 0 : -errno;

    uint64_t now_ns = clock_kernel_ns();
    wallclock_refresh(clock);
    report_feed(report, data, (size_t)count, now_ns, (struct line_writer){0});
    return 0;
}

/* Sets `stop_ns` to when a signal came, if one did. */
static int copy_input(struct line_report *report, struct wallclock *clock, const struct out *out,
                      int stop_fd, uint64_t *stop_ns)
{
    /* A pipe that has lost its reader polls as an error, so a quiet input does not keep us. */
    struct pollfd events[] = {{STDIN_FILENO, POLLIN, 0}, {stop_fd, POLLIN, 0}, {out->fd, 0, 0}};
    int outcome = 0;

    while (!outcome) {
        uint64_t now_ns = clock_kernel_ns();
        int wait_ms = report_flush(report, now_ns);

        if (!*stop_ns && stop_is_requested()) {
            *stop_ns = now_ns;
            events[1].fd = -1;
        }
        if (*stop_ns)
            wait_ms = LAST_WORDS_MS - (int)min_u64((now_ns - *stop_ns) / NS_PER_MS, LAST_WORDS_MS);
        if (out->error || !wait_ms)
            break;
        if (poll(events, ARRAY_LEN(events), wait_ms) <= 0)
            continue;
        if (events[2].revents)
            break;
        if (events[0].revents)
            outcome = read_input(report, clock);
    }
    return outcome < 0 ? outcome : 0;
}

int run_on_input(struct linetime_options *options, struct out *out)
{
    int stop_fd = stop_catch_signals();
    struct wallclock *clock = stop_fd < 0 ? NULL : wallclock_new();
    struct line_report *report =
        clock ? report_new(&options->report, out, clock, clock_kernel_ns()) : NULL;

    if (!report) {
        log_error("cannot start: %s", strerror(errno));
        wallclock_free(clock);
        return EXIT_FAILURE;
    }

    uint64_t stop_ns = 0;
    int error = copy_input(report, clock, out, stop_fd, &stop_ns);
    wallclock_refresh(clock);
    report_finish(report, stop_ns ? stop_ns : clock_kernel_ns());
    if (error)
        log_error("cannot read standard input: %s", strerror(-error));
    report_free(report);
    wallclock_free(clock);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
