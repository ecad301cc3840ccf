/* The perf events of each CPU. They die when it goes offline, and are opened anew on its return. */
#pragma once

#include "core/tracer.h"
#include "process/sideband.h"

struct cpu_events_options {
    size_t cpu_count;
    struct tracer *tracer;
    struct sideband *sideband;
    bool wants_mappings;
    uint64_t period_ns;
    int tick_program_fd, fault_program_fd, self_interrupts_map_fd; /* negative if not wanted */
    /* Called for each CPU that is opened, but not by the first update. */
    void (*came_online)(void *context, unsigned cpu);
    void *context;
};

struct cpu_events;

struct cpu_events *cpu_events_new(const struct cpu_events_options *options);
void cpu_events_free(struct cpu_events *events);

/* Opens what is missing on the online CPUs. Returns 0 or a negative errno. */
int cpu_events_update(struct cpu_events *events);
