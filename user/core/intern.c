#include "core/intern.h"

#include <stdlib.h>
#include <string.h>

#include "core/array.h"
#include "core/table.h"

struct string {
    uint32_t size_bytes;
    uint32_t same_hash; /* the next string with this hash, or 0 */
    char data[];
};

struct intern {
    struct table *by_hash;
    struct string **strings;
    size_t count, capacity, memory_bytes;
};

/* The table's entry and slots, the pointer, and malloc's own header. */
#define OVERHEAD_BYTES 64

struct intern *intern_new(void)
{
    struct intern *set = calloc(1, sizeof(*set));

    if (set)
        set->by_hash = table_new(sizeof(uint64_t), sizeof(uint32_t));
    if (set && !set->by_hash) {
        free(set);
        return NULL;
    }
    return set;
}

void intern_free(struct intern *set)
{
    if (!set)
        return;
    for (size_t i = 0; i < set->count; i++)
        free(set->strings[i]);
    free(set->strings);
    table_free(set->by_hash);
    free(set);
}

static uint32_t search(const struct intern *set, uint32_t id, const void *data, size_t size_bytes)
{
    for (; id; id = set->strings[id - 1]->same_hash) {
        const struct string *string = set->strings[id - 1];

        if (string->size_bytes == size_bytes &&
            (!size_bytes || !memcmp(string->data, data, size_bytes)))
            break;
    }
    return id;
}

uint32_t intern_find(const struct intern *set, const void *data, size_t size_bytes)
{
    uint64_t hash = hash_bytes(data, size_bytes);
    const uint32_t *first = table_find(set->by_hash, &hash);

    return first ? search(set, *first, data, size_bytes) : 0;
}

uint32_t intern_bytes(struct intern *set, const void *data, size_t size_bytes)
{
    uint64_t hash = hash_bytes(data, size_bytes);
    uint32_t *first = table_insert(set->by_hash, &hash);

    if (!first || size_bytes >= UINT32_MAX)
        return 0;

    uint32_t id = search(set, *first, data, size_bytes);
    if (id || ARRAY_RESERVE(set->strings, set->capacity, set->count + 1))
        return id;

    struct string *string = malloc(sizeof(*string) + size_bytes + 1);
    if (!string)
        return 0;
    string->size_bytes = (uint32_t)size_bytes;
    string->same_hash = *first;
    if (size_bytes)
        memcpy(string->data, data, size_bytes);
    string->data[size_bytes] = '\0';
    set->strings[set->count++] = string;
    set->memory_bytes += size_bytes + OVERHEAD_BYTES;
    *first = (uint32_t)set->count;
    return *first;
}

uint32_t intern_string(struct intern *set, const char *text)
{
    return intern_bytes(set, text, strlen(text));
}

const void *intern_get(const struct intern *set, uint32_t id, size_t *size_bytes)
{
    if (size_bytes)
        *size_bytes = id ? set->strings[id - 1]->size_bytes : 0;
    return id ? set->strings[id - 1]->data : "";
}

uint32_t intern_count(const struct intern *set)
{
    return (uint32_t)set->count;
}

size_t intern_memory_bytes(const struct intern *set)
{
    return set->memory_bytes;
}
