/* The names that someone may have meant, for a message that nothing matched. */
#pragma once

#include "core/out.h"

#define NEAR_MOST_NAMES 4
#define NEAR_COMPARED_BYTES 64

struct near_names {
    char wanted[NEAR_COMPARED_BYTES];
    struct near_name {
        char name[2 * NEAR_COMPARED_BYTES];
        size_t cost;
    } best[NEAR_MOST_NAMES];
    size_t count;
};

/* Case and the wildcards of a glob play no part. */
void near_start(struct near_names *near, const char *wanted);
/* Of two names that are as near, one that `is_unlikely` comes last. */
void near_consider(struct near_names *near, const char *name, bool is_unlikely);
/* "; near names: a, b", or nothing. */
void near_write(const struct near_names *near, struct out *out);
