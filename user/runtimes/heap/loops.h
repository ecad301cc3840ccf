/* Where an interpreter's dispatch loop lies in its binary, which may be stripped. */
#pragma once

#include "symbols/contents.h"

#define HEAP_MAX_LOOP_PARTS 8

struct heap_loops {
    size_t count;
    struct object_extent parts[HEAP_MAX_LOOP_PARTS];
    /*
     * Empty, or the function that runs the script's top level. Under any other, as in a thread or
     * while the script is compiled, the outermost frame of a walk is not real.
     */
    struct object_extent runner;
};

/* Adds the function that holds an address, and the part that the compiler split off it. */
void heap_loops_add(struct heap_loops *loops, const struct object *object, uint64_t address);
/* The same for an exported function. False if there is none. */
bool heap_loops_add_export(struct heap_loops *loops, struct object *object, const char *name);
bool heap_loops_hold(const struct heap_loops *loops, uint64_t address);
