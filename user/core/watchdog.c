#include "core/watchdog.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/stop.h"
#include "core/thread.h"

/* In which an owner that is not blocked ends the trace itself. */
#define GRACE_MS 100

enum {
    CANCEL,
    SIGNAL,
    REQUEST,
    WATCHED_COUNT
};

struct watchdog {
    uint64_t deadline_ns;
    void (*expire)(void *context);
    void *context;
    struct pollfd watched[WATCHED_COUNT];
    pthread_t thread;
};

static void *watch(void *argument)
{
    struct watchdog *watchdog = argument;
    struct pollfd *watched = watchdog->watched;

    do {
        uint64_t now_ns = clock_kernel_ns();
        uint64_t left_ms = (max_u64(watchdog->deadline_ns, now_ns) - now_ns) / NS_PER_MS;

        poll(watched, WATCHED_COUNT, (int)min_u64(left_ms, INT32_MAX));
        if (poll(&watched[CANCEL], 1, GRACE_MS) > 0)
            return NULL;
        /* A thread that writes to a frozen disk cannot run its signal handler. */
        if (watched[SIGNAL].revents && poll(&watched[SIGNAL], 1, 0) > 0)
            stop_request();
    } while (!stop_is_requested() && clock_kernel_ns() < watchdog->deadline_ns);
    watchdog->expire(watchdog->context);
    return NULL;
}

static void release(struct watchdog *watchdog)
{
    for (int i = CANCEL; i <= SIGNAL; i++)
        if (watchdog->watched[i].fd >= 0)
            close(watchdog->watched[i].fd);
    free(watchdog);
}

struct watchdog *watchdog_new(uint64_t deadline_ns, void (*expire)(void *context), void *context)
{
    struct watchdog *watchdog = malloc(sizeof(*watchdog));
    sigset_t signals;

    if (!watchdog) {
        log_no_memory();
        return NULL;
    }
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    *watchdog = (struct watchdog){
        .deadline_ns = deadline_ns,
        .expire = expire,
        .context = context,
        .watched = {[CANCEL] = {.fd = eventfd(0, EFD_CLOEXEC), .events = POLLIN},
                    [SIGNAL] = {.fd = signalfd(-1, &signals, SFD_CLOEXEC), .events = POLLIN},
                    [REQUEST] = {.fd = stop_catch_signals(), .events = POLLIN}}};
    if (watchdog->watched[CANCEL].fd < 0 || watchdog->watched[SIGNAL].fd < 0)
        log_error("cannot wait for signals: %s; check ulimit -n", strerror(errno));
    else if (!thread_start_worker(&watchdog->thread, watch, watchdog))
        return watchdog;
    release(watchdog);
    return NULL;
}

void watchdog_free(struct watchdog *watchdog)
{
    if (!watchdog)
        return;
    eventfd_write(watchdog->watched[CANCEL].fd, 1);
    pthread_join(watchdog->thread, NULL);
    release(watchdog);
}
