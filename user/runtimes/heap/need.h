/* The walkers take the verifier some milliseconds, which a trace without scripts need not wait. */
#pragma once

#include "core/target_options.h"

/* False only if no target is an interpreter, or can start or load one. */
bool heap_may_be_needed(const struct target_options *targets);
