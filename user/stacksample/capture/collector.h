/* Takes the kernel's records and events in time order, and queues unwound samples. */
#pragma once

#include "core/merge.h"
#include "core/wallclock.h"
#include "stacksample/capture/sideband.h"
#include "stacksample/capture/trace.h"

struct collector_counts {
    uint64_t samples, lost;
    uint64_t by_end[TRACE_END_COUNT];
};

struct collector;

struct collector *collector_new(struct queue *queue, size_t cpu_count, bool wants_mappings);
void collector_free(struct collector *collector);

/* Before the first record. */
void collector_set_clock(struct collector *collector, const struct wallclock *clock);
struct merge_sink collector_sink(struct collector *collector);
struct sideband *collector_sideband(const struct collector *collector);
struct processes *collector_processes(const struct collector *collector);

/* Reads one run of the scan of waiting threads from `fd`. Returns 0 or a negative errno. */
int collector_read_scan(struct collector *collector, int fd);

/* When a target last ran a new program; 0 if none has. */
uint64_t collector_last_exec_ns(const struct collector *collector);
struct collector_counts collector_counts(const struct collector *collector);
