/* Runs the walkers in user space, where BPF could not: in a sleeping thread, or an absent page. */
#pragma once

#include "core/table.h"
#include "runtimes/heap/codes.h"

/* What BPF or heap_read_walk() found of one thread. */
struct walked_frames {
    enum heap_phase phase;
    uint64_t loop_address;
    size_t count, capacity;
    struct heap_frame *frames; /* innermost first */
};

/* Replaces `walked`, and adds the functions that it meets. `hints` has 8-byte keys and values. */
void heap_read_walk(const struct heap_program *program, const struct runtime_target *target,
                    const struct runtime_sample *sample, struct heap_codes *codes,
                    struct table *hints, struct walked_frames *walked);
/* Completes a code that lacks its names. Returns it anew, or NULL. */
struct known_code *heap_read_names(const struct heap_program *program,
                                   const struct runtime_target *target, struct heap_codes *codes,
                                   uint64_t identity);
