#include "waits/stack_ids.h"

#include <errno.h>

int stack_ids_add(struct stack_ids *ids, uint64_t id, uint64_t value)
{
    if (ids->newer && table_count(ids->newer) >= STACK_IDS_KEPT) {
        struct table *full = ids->newer;

        ids->newer = ids->older;
        ids->older = full;
        if (ids->newer)
            table_clear(ids->newer);
    }
    if (!ids->newer)
        ids->newer = table_new(sizeof(id), sizeof(value));

    uint64_t *slot = ids->newer ? table_insert(ids->newer, &id) : NULL;
    if (!slot)
        return -ENOMEM;
    *slot = value;
    return 0;
}

uint64_t stack_ids_find(const struct stack_ids *ids, uint64_t id)
{
    const uint64_t *slot = ids->newer ? table_find(ids->newer, &id) : NULL;

    if (!slot && ids->older)
        slot = table_find(ids->older, &id);
    return slot ? *slot : 0;
}

void stack_ids_clear(struct stack_ids *ids)
{
    table_free(ids->newer);
    table_free(ids->older);
    *ids = (struct stack_ids){0};
}
