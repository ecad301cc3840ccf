/* Tells the jumps that leave a function from those of a switch, a computed goto or a loop. */
#pragma once

#include "probes/code.h"

/*
 * Sets `kinds[i]` to the enum site_kind of each instruction that needs a probe, but for the entry.
 * Returns how many jumps may leave the function and yet get no probe, or -ENOMEM.
 */
int exits_find(const struct function_code *code, uint8_t *kinds);
/* Whether direct jumps can lead from the conditional jump at `index` back to it. */
bool exits_may_repeat(const struct function_code *code, size_t index);
bool exits_falls_through(const struct instruction *instruction);
