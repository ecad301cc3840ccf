/* The function table that every 64-bit Go program keeps, stripped or not: Go 1.2 and later. */
#pragma once

#include "symbols/image.h"

struct gotable {
    size_t count;
    uint64_t text_address;
    struct bytes functions, records, names, programs;
    unsigned field_bytes, instruction_bytes;
};

struct go_function {
    uint64_t address, size_bytes;
    const char *name;
    uint32_t frame_program;
};

/* The table borrows the bytes. It leaves `text_address` at 0, since that takes the whole image. */
bool gotable_parse(struct gotable *table, struct bytes bytes);
bool gotable_find_in(struct gotable *table, const struct image *image);

bool gotable_function(const struct gotable *table, size_t index, struct go_function *function);
bool gotable_lookup(const struct gotable *table, uint64_t address, struct go_function *function);
/* How far the stack pointer is, at `address`, below its value on entry; or -1. */
int64_t gotable_frame_bytes(const struct gotable *table, const struct go_function *function,
                            uint64_t address);
