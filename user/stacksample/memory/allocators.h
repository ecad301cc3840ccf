/* Finds the allocators in the targets' files, and the probes that they need. */
#pragma once

#include "bpf/stacksample/memory.h"
#include "probes/group.h"

/* Start the rest as zeroes. */
struct allocators {
    /* The probes that see allocations begin and end, and those that see frees. */
    struct probe_group *allocating, *freeing;
    struct bpf_program *program;
    struct memory_site *sites; /* the program's global */

    struct probe_files files;
    const struct probe_file *last_examined;
    size_t site_count;
    unsigned told_heaps;
    bool has_malloc;
};

/* After probe_files_add_command(). */
void allocators_add_loader(struct allocators *allocators);
/*
 * Adds sets for the `files` that have been added since the last call. It warns of what it cannot
 * follow. Returns 0, or explains and returns a negative errno.
 */
int allocators_examine(struct allocators *allocators);
