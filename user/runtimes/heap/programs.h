/* Tells BPF which processes to walk, and how. */
#pragma once

#include "runtimes/heap/language.h"

/* The maps of runtimes.bpf.h. */
struct heap_maps {
    int programs_fd, notes_fd;
};

/* False if the walkers were not loaded. */
bool heap_maps_find(struct heap_maps *maps, const struct bpf_object *object);
/* Has BPF send each function's names again. */
void heap_maps_forget_codes(const struct heap_maps *maps);

/* A process, and those that it forks. */
void heap_maps_add_process(const struct heap_maps *maps, uint64_t start_stack,
                           const struct heap_program *program);
/*
 * Every later process of an executable, so that one that lives for milliseconds is walked from its
 * first sample. The first does nothing unless `object` is the executable. The second is for one
 * that loads the interpreter as a library.
 */
void heap_maps_add_executable(const struct heap_maps *maps, const struct object *object,
                              const struct heap_build *build);
void heap_maps_add_launcher(const struct heap_maps *maps, const struct heap_key *executable,
                            const struct heap_build *build);
bool heap_is_executable(const struct object *object);
