/* One weighted stack, as it is captured. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/util.h"

enum sample_mode {
    MODE_CPU,
    MODE_OFFCPU,
    MODE_STALL,
    MODE_WALL,
    MODE_COUNT,
};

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
     */
    uint64_t mono_ns, weight_ns;
    int64_t unix_ns;
    uint32_t tid, cpu;
    const struct sample_process *process;
    const char *thread_name;
    uint32_t stack;
};
