/* linetime -- CMD */
#include "linetime/run.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/pidfd.h"
#include "linetime/watch.h"

/* The rings are read this often, between lines. */
#define WATCH_POLL_MS 10
/* More than a terminal holds, so a process that CMD left behind cannot keep us by writing. */
#define LAST_OUTPUT_BYTES MIB
#define CLOSED_PIPE_GRACE_MS 500

struct command_run {
    struct terminal *terminal;
    struct watch *watch; /* NULL without --explain; else it owns the next two */
    struct launch *launch;
    struct wallclock *clock;
    struct line_report *report;
    struct out *out;
    int pid_fd;
};

static int fork_unwatched(struct command_run *run, const struct target_options *targets)
{
    struct launch_options command = {.argv = targets->command,
                                     .user = targets->run_as,
                                     .after_fork = terminal_enter,
                                     .context = run->terminal};
    int status;

    run->launch = launch_new(&command, &status);
    if (!run->launch)
        return status;
    if (launch_fork(run->launch))
        return EXIT_FAILURE;
    run->clock = wallclock_new();
    return EXIT_SUCCESS;
}

/* Leaves CMD held before its exec. Returns a status to exit with, or 0. */
static int prepare(struct command_run *run, struct linetime_options *options)
{
    int status;

    run->terminal = terminal_new();
    if (!run->terminal)
        return EXIT_FAILURE;
    if (options->explains) {
        run->watch = watch_new(options, run->terminal, &status);
        if (!run->watch)
            return status;
        run->launch = tracer_launch(watch_tracer(run->watch));
        run->clock = tracer_wallclock(watch_tracer(run->watch));
    } else if ((status = fork_unwatched(run, &options->targets))) {
        return status;
    }
    if (run->clock && (run->pid_fd = pid_fd_open(launch_pid(run->launch))) >= 0)
        run->report = report_new(&options->report, run->out, run->clock, clock_kernel_ns());
    if (!run->report)
        log_error("cannot start: %s", strerror(errno));
    return run->report ? EXIT_SUCCESS : EXIT_FAILURE;
}

static size_t read_output(struct command_run *run)
{
    static char data[INPUT_BYTES];
    ssize_t count = read(terminal_output_fd(run->terminal), data, sizeof(data));
    uint64_t now_ns = clock_kernel_ns();

    if (count <= 0)
        return 0;
    wallclock_refresh(run->clock);
    report_feed(run->report, data, (size_t)count, now_ns, (struct line_writer){0});
    return (size_t)count;
}

/* Returns true when CMD has ended, and false when our output has failed. */
static bool follow(struct command_run *run)
{
    for (bool is_watching = run->watch;;) {
        int wait_ms = report_flush(run->report, clock_kernel_ns());
        struct pollfd events[] = {{terminal_output_fd(run->terminal), POLLIN, 0},
                                  terminal_relay_event(run->terminal),
                                  {run->pid_fd, POLLIN, 0}};

        if (run->out->error)
            return false;
        poll(events, ARRAY_LEN(events), is_watching ? WATCH_POLL_MS : wait_ms);
        if (events[0].revents)
            read_output(run);
        if (events[1].revents)
            terminal_relay(run->terminal);
        if (events[2].revents)
            return true;
        is_watching = is_watching && watch_poll(run->watch, 0);
    }
}

static int conclude(struct command_run *run, bool has_ended)
{
    size_t count = 1;

    /* As if CMD had been writing to the pipe itself. */
    if (!has_ended)
        pid_fd_signal(run->pid_fd, SIGPIPE);
    for (size_t total = 0; has_ended && count && total < LAST_OUTPUT_BYTES; total += count)
        count = read_output(run);

    uint64_t end_ns = clock_kernel_ns();
    terminal_stop(run->terminal);
    if (run->watch)
        watch_stop(run->watch);
    wallclock_refresh(run->clock);
    report_finish(run->report, end_ns);
    if (run->watch)
        watch_report_losses(run->watch);
    return launch_wait(run->launch, has_ended ? -1 : CLOSED_PIPE_GRACE_MS)
               ? launch_exit_status(run->launch)
               : EXIT_SUCCESS;
}

static int execute(struct command_run *run)
{
    terminal_start(run->terminal, launch_pid(run->launch));
    if (run->watch ? watch_start(run->watch, run->report) : launch_release(run->launch, 0))
        return launch_wait(run->launch, 0) ? launch_exit_status(run->launch) : EXIT_FAILURE;
    return conclude(run, follow(run));
}

int run_on_command(struct linetime_options *options, struct out *out)
{
    struct command_run run = {.out = out, .pid_fd = -1};
    int status = prepare(&run, options);

    if (!status)
        status = execute(&run);
    report_free(run.report);
    if (run.pid_fd >= 0)
        close(run.pid_fd);
    terminal_free(run.terminal);
    if (!run.watch) {
        launch_free(run.launch);
        wallclock_free(run.clock);
    }
    watch_free(run.watch);
    return status;
}
