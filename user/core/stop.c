#include "core/stop.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <sys/eventfd.h>

/* Not two: timeout(1) and sudo can deliver one request twice. */
#define SIGNALS_TO_FORCE 3

static volatile sig_atomic_t is_requested, signal_count;
static int event_fd = -1;

void stop_request(void)
{
    int saved_errno = errno;

    is_requested = true;
    if (event_fd >= 0)
        eventfd_write(event_fd, 1);
    errno = saved_errno;
}

static void on_signal(int number)
{
    stop_request();
    if (++signal_count >= SIGNALS_TO_FORCE) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

int stop_catch_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART}, hangup;

    if (event_fd >= 0)
        return event_fd;
    event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (event_fd < 0)
        return -errno;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* Under nohup it stays ignored. */
    if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
    return event_fd;
}

bool stop_is_requested(void)
{
    return is_requested;
}
