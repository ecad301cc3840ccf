/*
 * A record names a stack by the ID that BPF gave it, and comes after that stack: at once, or for a
 * later hop of a sleep, after a while. This remembers what the latest IDs stand for.
 */
#pragma once

#include "core/table.h"

#define STACK_IDS_KEPT 16384

/* Start it as zeroes. */
struct stack_ids {
    struct table *newer, *older;
};

/* Returns 0 or -ENOMEM. */
int stack_ids_add(struct stack_ids *ids, uint64_t id, uint64_t value);
/* 0 if it is not known. */
uint64_t stack_ids_find(const struct stack_ids *ids, uint64_t id);
/* Forgets them all, and frees its memory. */
void stack_ids_clear(struct stack_ids *ids);
