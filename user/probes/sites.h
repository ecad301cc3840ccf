/* Finds the instructions of a function that must be probed to see each call begin and end. */
#pragma once

#include "probes/code.h"

/* What the kernel has to do at a hit, which decides its cost. */
enum trap_kind {
    TRAP_EMULATED,
    TRAP_STEPPED,
    TRAP_URETPROBE, /* placed at the function's first instruction, and hit as it returns */
    TRAP_KINDS,
};

struct site {
    uint64_t address;
    enum trap_kind trap;
    struct probe_site probe; /* what the code decides of it */
};

/* Start it as zeroes; the owner frees `sites`. */
struct site_list {
    struct site *sites;
    size_t count, capacity;
};

/* With none of these, the entry probe is on the first instruction and each exit has its own. */
enum site_freedom {
    /* To an instruction that the kernel emulates. Use `sp_offset` then. */
    SITES_MOVE_ENTRY = 1 << 0,
    SITES_KEEP_ARGUMENTS = 1 << 1,   /* but not past one that changes a register */
    SITES_SAFE_URETPROBE = 1 << 2,   /* where the code proves it harmless */
    SITES_UNSAFE_URETPROBE = 1 << 3, /* wherever it gives the same trace, if the target survives */
    SITES_MOVE_RETURNS = 1 << 4,     /* to the jumps that lead there; see ways.h */
};

/*
 * Replaces the list's contents; the entry comes first. Returns NULL, or the reason why the function
 * cannot be probed safely. `cold` is its cold part if that is known, or NULL.
 */
const char *sites_find(struct instruction_decoder *decoder, struct object *object,
                       const struct symbol *symbol, const struct symbol *cold, unsigned freedom,
                       struct site_list *list);
