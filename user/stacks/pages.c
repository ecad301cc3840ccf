#include "stacks/pages.h"

#include <stdlib.h>

#include "core/array.h"

#define STACKS_PER_CPU 4
#define PAGES_KEPT 32

struct page_set {
    uint64_t stack_id, last_ns; /* both are 0 while it is free */
    struct stack_page *pages;
    size_t count, capacity;
};

struct stack_pages {
    size_t cpu_count;
    struct page_set sets[];
};

struct stack_pages *stack_pages_new(size_t cpu_count)
{
    struct stack_pages *pages =
        calloc(1, sizeof(*pages) + cpu_count * STACKS_PER_CPU * sizeof(struct page_set));

    if (pages)
        pages->cpu_count = cpu_count;
    return pages;
}

void stack_pages_free(struct stack_pages *pages)
{
    for (size_t i = 0; pages && i < pages->cpu_count * STACKS_PER_CPU; i++)
        free(pages->sets[i].pages);
    free(pages);
}

/* The stack's own set, or else the one that has waited longest. */
static struct page_set *find_set(struct stack_pages *pages, unsigned cpu, uint64_t stack_id)
{
    struct page_set *sets = &pages->sets[cpu % pages->cpu_count * STACKS_PER_CPU], *oldest = sets;

    for (size_t i = 0; i < STACKS_PER_CPU; i++) {
        if (sets[i].stack_id == stack_id)
            return &sets[i];
        if (sets[i].last_ns < oldest->last_ns)
            oldest = &sets[i];
    }
    return oldest;
}

void stack_pages_add(struct stack_pages *pages, const struct stack_page_record *record)
{
    struct page_set *set = find_set(pages, record->header.cpu, record->stack_id);

    if (set->stack_id != record->stack_id)
        set->count = 0;
    set->stack_id = record->stack_id;
    set->last_ns = record->header.mono_ns;
    if (ARRAY_RESERVE(set->pages, set->capacity, set->count + 1))
        return;

    struct stack_page *page = &set->pages[set->count++];
    page->address = record->address;
    memcpy(page->bytes, record->bytes, sizeof(page->bytes));
}

struct stack_copy stack_pages_take(struct stack_pages *pages, const struct stack_record *record)
{
    struct page_set *set = find_set(pages, record->header.cpu, record->id);

    if (set->stack_id != record->id)
        return (struct stack_copy){0};
    set->stack_id = set->last_ns = 0;
    return (struct stack_copy){.pages = set->pages, .page_count = set->count};
}

void stack_pages_sweep(struct stack_pages *pages)
{
    for (size_t i = 0; i < pages->cpu_count * STACKS_PER_CPU; i++) {
        struct page_set *set = &pages->sets[i];

        if (!set->stack_id && set->capacity > PAGES_KEPT && set->count <= PAGES_KEPT / 2) {
            free(set->pages);
            *set = (struct page_set){0};
        }
    }
}
