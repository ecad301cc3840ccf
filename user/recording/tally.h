/* Weights summed by the file's thread and stack ids. */
#pragma once

#include "core/table.h"
#include "recording/chunk.h"

struct tally_key {
    uint64_t thread, stack;
};

static inline struct table *tally_new(void)
{
    return table_new(sizeof(struct tally_key), sizeof(uint64_t));
}

/* False when memory is short. */
static inline bool tally_add(struct table *tally, uint64_t thread, uint64_t stack, uint64_t weight)
{
    uint64_t *sum = table_insert(tally, &(struct tally_key){thread, stack});

    if (sum)
        *sum += weight;
    return sum;
}
