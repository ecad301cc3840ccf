/* The stacks of threads that are asleep. Each is copied and unwound once, however long it lasts. */
#pragma once

#include "stacks/walk.h"

struct sleepers;

/* Borrows the walker. */
struct sleepers *sleepers_new(struct stack_walker *walker);
void sleepers_free(struct sleepers *sleepers);

/* As stack_walker_run(), for a record of an iterator. It reads the pages itself. */
struct stack_message *sleepers_walk(struct sleepers *sleepers, struct walk_input input);
/* About once a second. */
void sleepers_sweep(struct sleepers *sleepers);
