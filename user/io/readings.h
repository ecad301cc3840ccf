/*
 * The user-space side of bpf/io/readings.bpf.h. Functions that return an int give 0, or explain on
 * stderr and give a negative errno. Last readings come through the tracer's sink.
 */
#pragma once

#include <pthread.h>

#include "bpf/io/io.h"
#include "core/out.h"
#include "core/tracer.h"

/* The caller sets the first four fields and zeroes the rest. */
struct io_readings {
    struct bpf_object *object;
    struct io_config *config;
    volatile struct io_state *state;
    bool wants_last_scan;

    pthread_mutex_t lock; /* the tracer may detach, and so scan, on another thread */
    struct bpf_link *iterator;
    struct out
        last_snapshots; /* taken as the trace ended, however late the caller comes for them */
    uint64_t end_ns;    /* when that was */
    struct io_counts unnamed;
};

/* Before the load. */
void io_readings_choose(struct io_readings *readings, const struct target_options *targets);
/* After tracer_attach(). The tracer keeps a pointer to `readings`. */
int io_readings_attach(struct io_readings *readings, struct tracer *tracer);
void io_readings_release(struct io_readings *readings);

typedef void io_snapshot_visit(void *context, const struct io_snapshot *snapshot);

/* Reads the living threads. */
int io_readings_scan(struct io_readings *readings, io_snapshot_visit *visit, void *context);
/* If it was wanted, once after tracer_detach(): visits them as they were then. */
int io_readings_scan_last(struct io_readings *readings, io_snapshot_visit *visit, void *context);
/* What the threads whose last reading found no room have done, since the last call. */
struct io_counts io_readings_take_unnamed(struct io_readings *readings);
