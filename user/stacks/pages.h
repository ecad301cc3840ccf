/* Collects the pages of each stack until its record comes. One stack may interrupt another. */
#pragma once

#include "bpf/stacks/stacks.h"
#include "symbols/rule.h"

struct stack_pages;

struct stack_pages *stack_pages_new(size_t cpu_count);
void stack_pages_free(struct stack_pages *pages);

/* A page for which there is no memory is left out, and its stack comes out truncated. */
void stack_pages_add(struct stack_pages *pages, const struct stack_page_record *record);
/* The copy lasts until the next call. */
struct stack_copy stack_pages_take(struct stack_pages *pages, const struct stack_record *record);
/* Gives back the memory that deep stacks needed. */
void stack_pages_sweep(struct stack_pages *pages);
