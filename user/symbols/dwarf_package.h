/* A .dwp file, which holds the split units of a whole program. libdw reads one only from 0.191. */
#pragma once

#include "symbols/image.h"

/* Writes one of its units to `fd` as a .dwo file, unless that would be over `most_bytes`. */
bool dwarf_package_extract(const struct image *package, uint64_t unit_id, size_t most_bytes,
                           int fd);
