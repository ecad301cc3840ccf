/*
 * A map file, as JIT compilers write for perf: lines of "START SIZE name", in hexadecimal. A later
 * line replaces those that it overlaps. Names stay in the file, and are read when asked for.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "symbols/demangle.h"

/* Of more than this that is new in a file, only the end is read. */
#define JITMAP_READ_MAX_BYTES (128 << 20)
#define JITMAP_MAX_ENTRIES 400000

struct jitmap;

/* Takes `fd`, which is a regular file's, even on failure. */
struct jitmap *jitmap_new(int fd);
void jitmap_free(struct jitmap *map);

/* Reads what was appended, or everything if the file was rewritten. True if anything changed. */
bool jitmap_update(struct jitmap *map);
bool jitmap_find(const struct jitmap *map, uint64_t address, char name[NAME_MAX_BYTES]);
