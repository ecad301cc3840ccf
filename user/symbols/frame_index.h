/* The extents of functions, from the index of .eh_frame, which stripping leaves in place. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct image;

struct object_extent {
    uint64_t start, end;
};

/* For a file that its linker gave no index, as gcc -static does. Call it once, before the other. */
void frame_index_make(struct image *image);
bool frame_index_find(const struct image *image, uint64_t address, struct object_extent *extent);
