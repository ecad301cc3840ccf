/*
 * The project's hash table: fixed-size keys and values, both stored inline. Keys are compared as
 * bytes, so a struct key must have no unset padding. For keys of any length, see intern.h.
 *
 * A pointer to a value lasts until the next insertion or removal.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct table;

struct table *table_new(size_t key_bytes, size_t value_bytes);
void table_free(struct table *table);
void table_clear(struct table *table);
size_t table_count(const struct table *table);

/* The key's value, or NULL. */
void *table_find(const struct table *table, const void *key);
/* The key's value, added as zeroes if it was absent. NULL when memory is short. */
void *table_insert(struct table *table, const void *key);
bool table_remove(struct table *table, const void *key);

/*
 * Visits every entry, in no set order:
 *     for (struct table_cursor at = {0}; table_next(table, &at);)
 * The loop may remove the entry that it is at, and must not insert.
 */
struct table_cursor {
    const void *key;
    void *value;
    size_t visited;
};
bool table_next(const struct table *table, struct table_cursor *cursor);

/* Seeded anew in each process, so that traced programs cannot choose colliding names. */
uint64_t hash_bytes(const void *data, size_t size_bytes);
