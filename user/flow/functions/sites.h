/* Finds the instructions of a function that must be probed to see each call begin and end. */
#pragma once

#include "flow/functions/instruction.h"

struct code_range {
    uint64_t address, size_bytes;
    const uint8_t *code;
};

struct site {
    uint64_t address, destination; /* the latter of a direct jump, else 0 */
    struct probe_site probe;       /* all but `function` */
};

/* Start it as zeroes; the owner frees `sites`. */
struct site_list {
    struct site *sites;
    size_t count, capacity;
};

/*
 * Replaces the list's contents; the entry comes first. `cold` may be empty. Returns NULL, or the
 * reason why the function cannot be probed safely.
 */
const char *sites_find(struct instruction_decoder *decoder, struct code_range body,
                       struct code_range cold, struct site_list *list);
