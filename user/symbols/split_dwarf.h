/* The .dwo and .dwp files of -gsplit-dwarf, which hold what a skeleton unit leaves out. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/debugfile.h"

/*
 * Finds the full unit of a skeleton in `view`'s DWARF, and adds the size of its file to
 * `memory_bytes`. Nothing else may ask libdw for one, since it would open any path that is named.
 */
bool split_dwarf_unit(const struct image *view, const struct debug_search *search,
                      Dwarf_Die *skeleton, Dwarf_Die *unit, size_t *memory_bytes);
