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

/* Keeps a workload from migrating. Counts down from the last CPU, to leave the first free. */
static inline void pin_to_cpu(unsigned from_last)
{
    cpu_set_t cpus;
    int cpu = CPU_SETSIZE;

    if (sched_getaffinity(0, sizeof(cpus), &cpus))
        err(1, "sched_getaffinity");
    for (int left = (int)from_last % CPU_COUNT(&cpus); left >= 0;) {
        cpu--;
        left -= CPU_ISSET(cpu, &cpus) != 0;
    }
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    if (sched_setaffinity(0, sizeof(cpus), &cpus))
        err(1, "sched_setaffinity");
}

static inline int compare_doubles(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;

    return (left > right) - (left < right);
}

/* Sorts the values. */
static inline double quantile(double *values, size_t count, double share)
{
    qsort(values, count, sizeof(*values), compare_doubles);
    return values[(size_t)((double)count * share)];
}

static inline void *allocate(size_t count, size_t size_bytes)
{
    void *memory = calloc(count, size_bytes);

    if (!memory)
        err(1, "calloc");
    return memory;
}

/* After a call, keeps it from becoming a jump, so that the caller's frame stays. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

#ifdef __clang__
#define NOINLINE __attribute__((noinline))
#else
#define NOINLINE __attribute__((noipa))
#endif
