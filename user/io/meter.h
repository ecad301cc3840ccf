/*
 * Measures disk and memory use for the recorder, through bpf/io/usage.bpf.h. For one thread at a
 * time, which also owns the tracker of processes. Functions that return an int give 0, or explain
 * on stderr and give a negative errno.
 */
#pragma once

#include "io/readings.h"
#include "io/usage.h"

struct process_tracker;

/* Where the results go. A warning has already gone to stderr. */
struct meter_sink {
    void *context;
    void (*usage)(void *context, const struct usage_interval *interval);
    void (*kill)(void *context, const struct oom_kill *kill);
    void (*warning)(void *context, const char *text);
};

struct meter;

/* Before the load. For `readings`, see readings.h. Explains on stderr if it returns NULL. */
struct meter *meter_new(const struct io_readings *readings, const struct target_options *targets,
                        const struct meter_sink *sink);
/* After tracer_free(). */
void meter_free(struct meter *meter);

/* After tracer_attach(). Names come from `processes`, so that they are the samples' own. */
int meter_attach(struct meter *meter, struct tracer *tracer, struct process_tracker *processes);
/* True if the record was the meter's own. */
bool meter_take(struct meter *meter, const struct record *record);
/* Once a second, and last of all just before the tracer is detached. */
void meter_tick(struct meter *meter, bool is_last);
/* After the last record. */
void meter_finish(struct meter *meter);
