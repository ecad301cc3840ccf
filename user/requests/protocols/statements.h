/* The labels of one connection's prepared statements, by a number made from their names. */
#pragma once

#include "requests/dialogue.h"

/* Of all connections together. Beyond it, a statement goes by its name. */
#define STATEMENTS_MOST_BYTES (32 * MIB)

void statements_add(struct dialogue *dialogue, uint64_t key, const char *label);
void statements_remove(struct dialogue *dialogue, uint64_t key);
/* NULL if it was prepared before the trace. */
const char *statements_find(const struct dialogue *dialogue, uint64_t key);
void statements_free(struct table *statements, struct dialogue_commons *commons);
