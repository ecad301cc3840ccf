/* Burns a known amount of CPU time, however loaded the machine is. */
#pragma once

#include <stdint.h>
#include <time.h>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noinline, noclone))
#endif
/* After a call, so that it is no tail call. */
#define STAY() __asm__ volatile("" ::: "memory")

static inline int64_t read_clock_us(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline int64_t cpu_us(void)
{
    return read_clock_us(CLOCK_THREAD_CPUTIME_ID);
}

static inline __attribute__((always_inline)) void spin(long milliseconds)
{
    for (int64_t left_us = milliseconds * 1000, before_us = cpu_us(), now_us; left_us > 0;) {
        for (int i = 0; i < 100000; i++)
            STAY();
        now_us = cpu_us();
        /* A longer step is time that a hypervisor took, in which no sample could be taken. */
        left_us -= now_us - before_us < 2000 ? now_us - before_us : 500;
        before_us = now_us;
    }
}
