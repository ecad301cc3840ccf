/* Reads the items at the end of a record, trusting none of their sizes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "bpf/calls/calls.h"

struct items {
    const char *next, *end;
};

static inline struct items items_of(const void *record, size_t size_bytes, size_t fixed_bytes,
                                    size_t item_bytes)
{
    const char *start = (const char *)record + fixed_bytes;

    return (struct items){start, start + (item_bytes <= size_bytes - fixed_bytes ? item_bytes : 0)};
}

static inline const char *item_data(const struct item *item)
{
    return (const char *)(item + 1);
}

static inline const struct item *items_peek(const struct items *items)
{
    const struct item *item = (const struct item *)items->next;
    size_t left_bytes = (size_t)(items->end - items->next);

    return left_bytes >= sizeof(*item) &&
                   ((item->size_bytes + 7U) & ~7U) <= left_bytes - sizeof(*item)
               ? item
               : NULL;
}

static inline const struct item *items_next(struct items *items)
{
    const struct item *item = items_peek(items);

    if (item)
        items->next = item_data(item) + ((item->size_bytes + 7U) & ~7U);
    return item;
}

/* The next item, if it belongs to this argument. Items come in the order of the arguments. */
static inline const struct item *items_take(struct items *items, unsigned arg)
{
    const struct item *item = items_peek(items);

    return item && item->arg == arg ? items_next(items) : NULL;
}
