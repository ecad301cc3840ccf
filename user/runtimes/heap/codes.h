/*
 * The names and line tables of a runtime's functions, by identity. Memory is bounded by keeping two
 * generations: when the newer is full, the older is dropped and BPF must send each name again.
 */
#pragma once

#include "runtimes/heap/language.h"

struct known_code {
    const char *function, *file; /* both NULL if its frames are left out */
    struct heap_lines lines;
    /* BPF could not copy all of it, so `source` is to be read from the process. */
    bool lacks_names, lacks_lines;
    struct heap_code source;
};

struct heap_codes;

struct heap_codes *heap_codes_new(const struct heap_language *language);
void heap_codes_free(struct heap_codes *codes);

/* Returns whether a generation was begun. Only this call ends the life of a code's texts. */
bool heap_codes_make_room(struct heap_codes *codes);
/* These two give NULL if it is unknown or memory is short. The struct lasts until the next add. */
struct known_code *heap_codes_add(struct heap_codes *codes, const struct heap_code_record *record);
struct known_code *heap_codes_find(const struct heap_codes *codes, uint64_t identity);
/* Reads a line table that is too long for a record. */
void heap_codes_read_lines(struct heap_codes *codes, struct known_code *code,
                           const struct process_memory *memory);
