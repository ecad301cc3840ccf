/* What DWARF says about an address. Units are indexed as they are needed. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/debugfile.h"
#include "symbols/symbol.h"

struct debuginfo;

/* Sections that only some answers need. */
enum debuginfo_part {
    DEBUGINFO_LINES = 1 << 0,
    DEBUGINFO_LOCATIONS = 1 << 1,
};

struct debuginfo_request {
    uint64_t most_bytes; /* for inflated sections */
    unsigned parts;
    const struct debug_search *search; /* for split units; borrowed */
    bool is_too_large;                 /* an answer */
};

/* `shared` is what .gnu_debugaltlink names. NULL if there is nothing to use. */
struct debuginfo *debuginfo_new(const struct image *image, const struct image *shared,
                                struct debuginfo_request *request);
void debuginfo_free(struct debuginfo *info);

/* The entry of the function that holds an address. */
bool debuginfo_function(struct debuginfo *info, uint64_t address, Dwarf_Die *function);
/* As object_inlined_at(). `lines` may be NULL. */
size_t debuginfo_inlined(struct debuginfo *info, uint64_t address, const char **names,
                         struct source_line *lines, size_t capacity);
const char *debuginfo_source_file(struct debuginfo *info, uint64_t address);
/* An estimate. */
size_t debuginfo_memory_bytes(const struct debuginfo *info);
