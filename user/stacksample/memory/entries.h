/* Where a probe can read a function's arguments, at an instruction that the kernel emulates. */
#pragma once

#include "bpf/stacksample/memory.h"
#include "probes/code.h"

struct placed_site {
    uint64_t address;
    struct memory_site site;
};

/* The word of struct pt_regs with one of the first four arguments, from 1; NO_REGISTER for 0. */
uint8_t argument_word(unsigned argument);

/* Completes a site that has its role and arguments. Returns NULL, or the reason why it cannot. */
const char *entry_site_find(struct placed_site *entry, struct instruction_decoder *decoder,
                            struct object *object, const struct symbol *symbol);
