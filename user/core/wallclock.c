#include "core/wallclock.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/thread.h"
#include "core/util.h"

/* Stamps are converted within moments, so only the latest few origins can still be needed. */
#define MAX_ORIGINS 64
/* A coarse clock source can make two measurements differ by more than their error bounds. */
#define LEAST_STEP_NS 2000

struct dated_origin {
    uint64_t from_ns;
    int64_t unix_ns;
};

struct origins {
    struct dated_origin list[MAX_ORIGINS];
    size_t count;
};

struct wallclock {
    struct origins origins;

    /* A thread waits for the changes, because ours may be blocked on its output at the time. */
    pthread_t watcher;
    bool is_watching;
    int timer_fd, quit_fd;
    pthread_mutex_t lock;
    struct origins news;
    struct clock_origin latest;
};

static void append(struct origins *origins, struct dated_origin origin)
{
    if (origins->count == MAX_ORIGINS)
        memmove(origins->list, origins->list + 1, --origins->count * sizeof(origin));
    origins->list[origins->count++] = origin;
}

static struct clock_origin measure(void)
{
    struct clock_origin origin = clock_measure_origin(CLOCK_MONOTONIC);

    origin.unix_ns += clock_namespace_offset_ns();
    return origin;
}

static int arm(int timer_fd)
{
    struct itimerspec never = {.it_value.tv_sec = INT64_MAX / NS_PER_SEC - 1};

    return timerfd_settime(timer_fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL);
}

/* With the lock held. */
static void look_for_change(struct wallclock *clock)
{
    uint64_t now_ns = clock_kernel_ns();
    struct clock_origin origin = measure();

    if ((uint64_t)llabs(origin.unix_ns - clock->latest.unix_ns) >
        origin.error_ns + clock->latest.error_ns + LEAST_STEP_NS) {
        append(&clock->news, (struct dated_origin){now_ns, origin.unix_ns});
        clock->latest = origin;
    }
}

static void *watch(void *argument)
{
    struct wallclock *clock = argument;
    struct pollfd fds[] = {{clock->timer_fd, POLLIN, 0}, {clock->quit_fd, POLLIN, 0}};

    while ((poll(fds, ARRAY_LEN(fds), -1) >= 0 || errno == EINTR) && !fds[1].revents) {
        arm(clock->timer_fd);
        pthread_mutex_lock(&clock->lock);
        look_for_change(clock);
        pthread_mutex_unlock(&clock->lock);
    }
    return NULL;
}

struct wallclock *wallclock_new_fixed(int64_t origin_ns)
{
    struct wallclock *clock = calloc(1, sizeof(*clock));

    if (clock) {
        clock->timer_fd = clock->quit_fd = -1;
        pthread_mutex_init(&clock->lock, NULL);
        wallclock_add_origin(clock, 0, origin_ns);
    }
    return clock;
}

struct wallclock *wallclock_new(void)
{
    struct clock_origin origin = measure();
    struct wallclock *clock = wallclock_new_fixed(origin.unix_ns);

    if (!clock)
        return NULL;
    clock->latest = origin;
    clock->timer_fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    clock->quit_fd = eventfd(0, EFD_CLOEXEC);

    int error = clock->timer_fd < 0 || clock->quit_fd < 0 || arm(clock->timer_fd)
                    ? errno
                    : -thread_start(&clock->watcher, watch, clock);
    clock->is_watching = !error;
    if (error) {
        wallclock_free(clock);
        errno = error;
        return NULL;
    }
    return clock;
}

void wallclock_free(struct wallclock *clock)
{
    if (!clock)
        return;
    if (clock->is_watching) {
        eventfd_write(clock->quit_fd, 1);
        pthread_join(clock->watcher, NULL);
    }
    if (clock->timer_fd >= 0)
        close(clock->timer_fd);
    if (clock->quit_fd >= 0)
        close(clock->quit_fd);
    pthread_mutex_destroy(&clock->lock);
    free(clock);
}

void wallclock_refresh(struct wallclock *clock)
{
    if (!clock->is_watching)
        return;
    pthread_mutex_lock(&clock->lock);
    look_for_change(clock);
    for (size_t i = 0; i < clock->news.count; i++)
        append(&clock->origins, clock->news.list[i]);
    clock->news.count = 0;
    pthread_mutex_unlock(&clock->lock);
}

void wallclock_add_origin(struct wallclock *clock, uint64_t from_ns, int64_t origin_ns)
{
    append(&clock->origins, (struct dated_origin){from_ns, origin_ns});
}

static size_t index_at(const struct origins *origins, uint64_t mono_ns)
{
    size_t at = origins->count - 1;

    while (at && origins->list[at].from_ns > mono_ns)
        at--;
    return at;
}

void wallclock_was_set_by(struct wallclock *clock, uint64_t mono_ns)
{
    struct origins *origins = &clock->origins;
    size_t at = index_at(origins, mono_ns);

    if (at + 1 == origins->count)
        return;

    /* The change that was noticed nearest in time is the one that is meant. */
    uint64_t ahead_ns = origins->list[at + 1].from_ns - mono_ns;
    if (!at || ahead_ns < mono_ns - origins->list[at].from_ns)
        origins->list[at + 1].from_ns = mono_ns;
}

int64_t wallclock_unix_ns(const struct wallclock *clock, uint64_t mono_ns)
{
    return (int64_t)(mono_ns +
                     (uint64_t)clock->origins.list[index_at(&clock->origins, mono_ns)].unix_ns);
}
