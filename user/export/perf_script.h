/* Writes the text of `perf script`, which FlameScope and speedscope read. */
#pragma once

#include "core/out.h"
#include "profile/profile.h"

extern const char *const perf_script_event_names[MODE_COUNT];

struct perf_script_sample {
    int64_t time_ns; /* when it began */
    uint64_t weight;
    uint32_t pid, tid, cpu;
    uint32_t thread_name, stack; /* in the model's stacks */
};

/* Start it as zeroes with the first two set. A failure to write is left in `out`. */
struct perf_script_writer {
    struct out *out;
    const struct profile *model; /* says what the weights are */

    int64_t owed_ns;
    /* A wait's events lie among those of later samples, so they are held until their turn. */
    struct perf_script_sample *held;
    size_t held_count, held_capacity;
    int64_t next_release_ns;
};

/* In order of time. Returns 0 or -ENOMEM. */
int perf_script_add(struct perf_script_writer *writer, const struct perf_script_sample *sample);
/* Writes what is held, and frees it. */
void perf_script_finish(struct perf_script_writer *writer);
