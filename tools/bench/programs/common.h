/* What the benchmarks' programs share. */
#pragma once

#include <err.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline uint64_t read_clock_ns(clockid_t clock)
{
    struct timespec time;

    if (clock_gettime(clock, &time))
        err(1, "clock_gettime");
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static inline uint64_t now_ns(void)
{
    return read_clock_ns(CLOCK_MONOTONIC);
}

static inline uint64_t number(const char *text)
{
    char *end;
    uint64_t value = strtoull(text, &end, 10);

    if (end == text || *end)
        errx(2, "'%s' is not a number", text);
    return value;
}

/* Results go to a file, since each tracer treats its command's stdout differently. */
static inline FILE *open_result(const char *path)
{
    FILE *file = fopen(path, "we");

    if (!file)
        err(1, "%s", path);
    return file;
}

/* Keeps the workload from migrating, and leaves the other CPUs to the tracer. */
static inline void pin_to_last_cpu(void)
{
    cpu_set_t cpus;
    int last = CPU_SETSIZE - 1;

    if (sched_getaffinity(0, sizeof(cpus), &cpus))
        err(1, "sched_getaffinity");
    while (!CPU_ISSET(last, &cpus))
        last--;
    CPU_ZERO(&cpus);
    CPU_SET(last, &cpus);
    if (sched_setaffinity(0, sizeof(cpus), &cpus))
        err(1, "sched_setaffinity");
}
