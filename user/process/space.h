/* The code in one address space, as ranges that do not overlap. */
#pragma once

#include "process/mapped_files.h"

struct code_region {
    uint64_t start, end, offset;
    struct mapped_file *file; /* a reference; NULL for generated code */
    bool is_no_copy;          /* it was compared with the files beside it */
};

/* Start it as zeroes. */
struct space {
    struct code_region *regions;
    size_t count, capacity;
};

/* Takes the region's reference. It replaces what it overlaps. These return 0 or -ENOMEM. */
int space_add(struct space *space, struct code_region region);
int space_copy(struct space *empty, const struct space *from);
void space_clear(struct space *space);
const struct code_region *space_find(const struct space *space, uint64_t address);
