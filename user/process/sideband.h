/* Reads what perf events tell of new mappings and execs, in time order across the CPUs. */
#pragma once

#include <linux/perf_event.h>

#include "symbols/maps.h"

struct sideband_sink {
    void *context;
    void (*mapping)(void *context, pid_t pid, pid_t tid, const struct mapping *mapping);
    void (*exec)(void *context, pid_t pid);
    /* Some events did not fit. */
    void (*gap)(void *context);
};

struct sideband;

struct sideband *sideband_new(size_t cpu_count, const struct sideband_sink *sink);
void sideband_free(struct sideband *sideband);

/* The event to open on each CPU. */
struct perf_event_attr sideband_attributes(const struct sideband *sideband, bool wants_mappings);
/* Maps a CPU's event, in place of any earlier one. Returns 0 or a negative errno. */
int sideband_attach(struct sideband *sideband, size_t cpu, int fd);

/* Looks at what has arrived. */
void sideband_refresh(struct sideband *sideband);
/* Delivers what had arrived by then, up to `mono_ns`. */
void sideband_deliver(struct sideband *sideband, uint64_t mono_ns);
