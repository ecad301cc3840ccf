#include "core/clock.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"

#define ORIGIN_READINGS 16

static int64_t namespace_offset_ns;

int64_t clock_read_ns(clockid_t clock)
{
    struct timespec now = {0};

    clock_gettime(clock, &now);
    return now.tv_sec * (int64_t)NS_PER_SEC + now.tv_nsec;
}

static void read_namespace_offset(void)
{
    FILE *file = fopen("/proc/self/timens_offsets", "re");
    char line[128];

    if (!file)
        return;
    while (fgets(line, sizeof(line), file)) {
        if (!strncmp(line, "monotonic ", strlen("monotonic "))) {
            char *rest;
            int64_t seconds = strtoll(line + strlen("monotonic "), &rest, 10);

            namespace_offset_ns = seconds * (int64_t)NS_PER_SEC + strtoll(rest, NULL, 10);
        }
    }
    fclose(file);
}

int64_t clock_namespace_offset_ns(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, read_namespace_offset);
    return namespace_offset_ns;
}

uint64_t clock_kernel_ns(void)
{
    int64_t offset_ns = clock_namespace_offset_ns();

    return (uint64_t)(clock_read_ns(CLOCK_MONOTONIC) - offset_ns);
}

/* An interrupt can fall inside any one reading, so the tightest of several is kept. */
struct clock_origin clock_measure_origin(clockid_t clock)
{
    struct clock_origin best = {.error_ns = UINT64_MAX};

    for (int i = 0; i < ORIGIN_READINGS; i++) {
        int64_t before_ns = clock_read_ns(clock);
        int64_t unix_ns = clock_read_ns(CLOCK_REALTIME);
        int64_t half_ns = (clock_read_ns(clock) - before_ns + 1) / 2;

        if ((uint64_t)half_ns < best.error_ns)
            best = (struct clock_origin){unix_ns - (before_ns + half_ns), (uint64_t)half_ns};
    }
    return best;
}
