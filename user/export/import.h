/* Reads another tool's profile: folded stacks, `perf script` text or pprof, plain or gzip. */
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

/* It closes `fd`. Explains on stderr if it returns NULL. */
struct import *import_read(int fd, const char *name, const struct import_options *options);
void import_free(struct import *import);
