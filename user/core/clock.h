/* Readings of the system's clocks. */
#pragma once

#include <stdint.h>
#include <time.h>

int64_t clock_read_ns(clockid_t clock);

/* What this process's time namespace adds to CLOCK_MONOTONIC. */
int64_t clock_namespace_offset_ns(void);
/* CLOCK_MONOTONIC as BPF programs see it, outside any time namespace. Records carry this clock. */
uint64_t clock_kernel_ns(void);

/* The Unix time at which a clock read zero, give or take `error_ns`. */
struct clock_origin {
    int64_t unix_ns;
    uint64_t error_ns;
};
struct clock_origin clock_measure_origin(clockid_t clock);
