/* Walks a copy of a user stack. It needs no kernel and no live process. */
#pragma once

#include "symbols/unwind_walk.h"

void unwind_begin(struct unwind_walk *walk, struct unwind_input *input);
/* False once the walk has ended. */
bool unwind_locate(struct unwind_walk *walk);
/* Moves to the caller or ends the walk. It may correct `pc` and `code`, so record them after it. */
void unwind_step(struct unwind_walk *walk);

/*
 * Fills `pcs`, innermost first, and returns how many. A caller's is moved back into its call
 * instruction, so that it lies in the right function.
 */
size_t unwind(struct unwind_input *input, uint64_t *pcs, size_t capacity, enum unwind_end *end);
