/*
 * Chains of reads in a target. The first failure sticks in `error`, and what could not be read is
 * zero, so a caller follows its pointers and checks once.
 */
#pragma once

#include <stdbool.h>

#include "process/memory.h"

/* The most characters of a name that are read. */
#define PEEK_TEXT_CHARACTERS 1024

struct peek {
    const struct process_memory *memory;
    int error;
};

bool peek_bytes(struct peek *peek, uint64_t address, void *data, size_t size_bytes);
/* An unsigned number of up to 8 bytes. */
uint64_t peek_number(struct peek *peek, uint64_t address, size_t size_bytes);
/* A C string, cut to fit. Returns `text`. */
const char *peek_string(struct peek *peek, uint64_t address, char *text, size_t size_bytes);
/* Appends Latin-1 or UTF-16 characters, as UTF-8. */
void peek_characters(struct peek *peek, uint64_t address, uint64_t count, bool is_utf16,
                     struct out *text);

static inline uint64_t peek_word(struct peek *peek, uint64_t address)
{
    return peek_number(peek, address, sizeof(uint64_t));
}

/* Records that what was read makes no sense, unless `holds`. Returns whether all is well. */
bool peek_expect(struct peek *peek, bool holds);
/* Whether reads fail because the process has ended. `address` is any that it had mapped. */
bool peek_has_ended(const struct process_memory *memory, uint64_t address);
