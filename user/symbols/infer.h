/*
 * Works out the rule for x86-64 code that has none, as in musl, by following its instructions to a
 * return. What it gives is a guess, so the return address that it leads to must be checked.
 */
#pragma once

#include "symbols/image.h"
#include "symbols/rule.h"

/* `address` is the next instruction to run. Leaves the rule alone if no return is found. */
void infer_rule(const struct image *image, uint64_t address, bool follows_call, struct rule *rule);

struct branch {
    uint64_t end, target; /* the target is 0 for a return, or if it is computed */
    bool may_fall_through;
};

/* The first jump or return in some code. A long block ends as if in a jump to its next part. */
bool infer_first_branch(const uint8_t *code, size_t size_bytes, uint64_t address,
                        struct branch *branch);
