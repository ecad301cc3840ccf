#include "requests/protocols/statements.h"

#include <stdlib.h>

#include "core/table.h"

/* About what the table and malloc add. */
#define OVERHEAD_BYTES 128

static size_t cost_bytes(const char *label)
{
    return strlen(label) + OVERHEAD_BYTES;
}

void statements_add(struct dialogue *dialogue, uint64_t key, const char *label)
{
    struct dialogue_commons *commons = dialogue->commons;

    statements_remove(dialogue, key);
    if (commons->statement_bytes + cost_bytes(label) > STATEMENTS_MOST_BYTES)
        return;
    if (!dialogue->statements)
        dialogue->statements = table_new(sizeof(key), sizeof(char *));

    char *copy = dialogue->statements ? strdup(label) : NULL;
    char **entry = copy ? table_insert(dialogue->statements, &key) : NULL;
    if (!entry) {
        free(copy);
        return;
    }
    *entry = copy;
    commons->statement_bytes += cost_bytes(label);
}

void statements_remove(struct dialogue *dialogue, uint64_t key)
{
    char **entry = dialogue->statements ? table_find(dialogue->statements, &key) : NULL;

    if (!entry)
        return;
    dialogue->commons->statement_bytes -= cost_bytes(*entry);
    free(*entry);
    table_remove(dialogue->statements, &key);
}

const char *statements_find(const struct dialogue *dialogue, uint64_t key)
{
    char **entry = dialogue->statements ? table_find(dialogue->statements, &key) : NULL;

    return entry ? *entry : NULL;
}

void statements_free(struct table *statements, struct dialogue_commons *commons)
{
    if (!statements)
        return;
    for (struct table_cursor at = {0}; table_next(statements, &at);) {
        char *label = *(char **)at.value;

        commons->statement_bytes -= cost_bytes(label);
        free(label);
    }
    table_free(statements);
}
