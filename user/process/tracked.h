/* What tracker.c, locate.c and copied_text.c share. */
#pragma once

#include "bpf/process/process.h"
#include "process/memory.h"
#include "process/processes.h"
#include "process/space.h"

#define MAPS_MOST_BYTES (64 * MIB)

struct process_tracker {
    bool wants_mappings;
    void (*warn)(void *context, const char *text);
    void *context;
    struct processes *processes;
    struct binaries *binaries;
    struct mapped_files *files;
    struct cgroup_names *cgroups;
    struct process_reader *reader;
    uint64_t sweep_count, now_ns;
    uint64_t gap_count; /* counted from 1: the times that events went missing */
    bool warned_of_descriptors;
};

/* A process's `data`. */
struct tracked {
    struct process_tracker *tracker;
    bool is_held; /* by the tracker, and not only by others */
    pid_t tid;    /* the last one seen; the first may have exited */
    struct process_identity identity;
    bool is_identified, is_in_exec, has_new_files;
    bool has_parents_cmdline;
    unsigned sweeps_since_exit;

    struct space space;
    uint64_t read_at_gap; /* the space is right if this is the tracker's `gap_count` */
    size_t regions_when_read;
    uint64_t next_reread_ns, next_comparison_ns, comparison_pause_ns;
};

static inline struct tracked *tracked_of(const struct process *process)
{
    return process->data;
}

/* Replaces the space with what /proc shows, unless that is a later program's. */
bool tracked_read_proc(struct process *process);
void tracked_open_region(struct process *process, const struct code_region *region);
/* Gives back to their files the regions that are copies of their code. */
void tracked_find_copied_text(struct process *process);
/* An address in the process, less the same in the object. False if none of its code is there. */
bool code_region_bias(const struct code_region *region, const struct object *object,
                      uint64_t *bias);
