/* What is read from another tool's profile, and what the readers use to fill it. */
#pragma once

#include "core/table.h"
#include "profile/profile.h"

enum import_format {
    IMPORT_FOLDED,
    IMPORT_PERF_SCRIPT,
    IMPORT_PPROF,
};

struct import_options {
    struct stacks *stacks; /* borrowed */
    /* Which of the file's events or sample types to read; NULL for the one that `mode` implies. */
    const char *event;
    enum sample_mode mode;
    bool has_mode;
    /* Otherwise equal stacks are summed, and memory does not grow with the file's length. */
    bool keeps_times;
};

/* Each is 0 if the file does not say. `perf script` gives only the TID unless it is asked. */
struct import_thread {
    uint32_t pid, tid, name;
};

struct import_sample {
    int64_t time_ns; /* 0 unless times were kept */
    double value;
    uint32_t thread, stack; /* an index into `threads`, and a number in the stacks */
};

/* Read its fields freely. */
struct import {
    struct import_options options;
    enum import_format format;
    struct profile *model; /* says what the values are; it has no entries */
    struct import_thread *threads;
    size_t thread_count;
    struct import_sample *samples; /* in order of time */
    size_t sample_count;
    /*
     * Times are Unix times if the model has a `to_ns`. Otherwise they are counted from the first
     * sample, since a file does not say when its machine started.
     */
    bool has_times;
    uint64_t lost;

    size_t thread_capacity, sample_capacity;
    struct table *thread_numbers, *sample_numbers;
};

/* Returns 0, or explains on stderr and returns -ENOMEM. */
int import_add(struct import *import, const struct import_thread *thread, uint32_t stack,
               int64_t time_ns, double value);
/* Makes the model one of time: samples at `period_ns` if the mode has them, else microseconds. */
void import_set_time_unit(struct import *import, enum sample_mode mode, uint64_t period_ns);
/* The runtime of a source file, by its ending; or NULL. */
const char *import_runtime_of_file(const char *file, size_t length);
/* The same for a name such as "total (shop.py:41)". */
const char *import_runtime_of_name(const char *name);
bool import_is_kernel_module(const char *module);
