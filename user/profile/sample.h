/* One weighted stack, as it is captured. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/util.h"

/* Recordings store these numbers. */
enum sample_mode {
    MODE_CPU,
    MODE_OFFCPU,
    MODE_STALL,
    MODE_WALL,
    MODE_MEMORY, /* bytes allocated and still held; never a layer of a long recording */
    MODE_FAULTS, /* bytes of pages touched for the first time */
    MODE_COUNT,
};

/* "cpu", "offcpu" and so on, and a NULL. */
extern const char *const sample_mode_names[MODE_COUNT + 1];

/* Whether a mode's samples weigh bytes. The others' weigh nanoseconds. */
static inline bool sample_mode_is_bytes(enum sample_mode mode)
{
    return mode == MODE_MEMORY || mode == MODE_FAULTS;
}

struct sample_process {
    uint32_t pid;
    uint64_t serial; /* new for each process and each exec, and never reused in one run */
    const char *comm, *cmdline, *cgroup;
};

/* Its pointers last until the callback returns. */
struct sample {
    enum sample_mode mode;
    /*
     * The sample stands for the `weight_ns` that end at this time; one on the CPU weighs a period.
     * A wait that lasts is reported in pieces of about a second, so none is much longer than that.
     * Bytes belong to the instant: that of the fault, or that at which the memory was still held.
     */
    uint64_t mono_ns;
    union {
        uint64_t weight; /* in the mode's unit */
        uint64_t weight_ns, weight_bytes;
    };
    int64_t unix_ns;
    uint32_t tid, cpu;
    const struct sample_process *process;
    const char *thread_name;
    uint32_t stack;
};
