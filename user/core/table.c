/* Entries lie densely in one array; an open-addressed index of slots points into it. */
#include "core/table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "core/array.h"

struct slot {
    uint32_t hash;
    uint32_t entry; /* counted from 1; 0 is an empty slot */
};

struct table {
    struct slot *slots;
    size_t slot_mask;
    char *entries;
    size_t count, capacity;
    size_t key_bytes, value_offset, entry_bytes;
};

#define FIRST_SLOTS 8

static uint64_t seed;

__attribute__((constructor)) static void choose_seed(void)
{
    const void *random_bytes = (const void *)getauxval(AT_RANDOM);

    if (random_bytes)
        memcpy(&seed, random_bytes, sizeof(seed));
}

static inline uint64_t mix(uint64_t state, uint64_t word)
{
    __uint128_t product = (__uint128_t)(state ^ word) * UINT64_C(0x9e3779b97f4a7c15);

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(const void *data, size_t size_bytes)
{
    const unsigned char *at = data;
    uint64_t state = mix(seed, size_bytes), word;

    for (; size_bytes >= sizeof(word); at += sizeof(word), size_bytes -= sizeof(word)) {
        memcpy(&word, at, sizeof(word));
        state = mix(state, word);
    }
    for (word = 0; size_bytes; size_bytes--)
        word = word << 8 | *at++;
    return mix(mix(state, word), seed);
}

static size_t align_word(size_t size_bytes)
{
    return (size_bytes + 7) & ~(size_t)7;
}

struct table *table_new(size_t key_bytes, size_t value_bytes)
{
    struct table *table = calloc(1, sizeof(*table));

    if (!table)
        return NULL;
    table->slots = calloc(FIRST_SLOTS, sizeof(*table->slots));
    if (!table->slots) {
        free(table);
        return NULL;
    }
    table->slot_mask = FIRST_SLOTS - 1;
    table->key_bytes = key_bytes;
    table->value_offset = align_word(key_bytes);
    table->entry_bytes = table->value_offset + align_word(value_bytes);
    return table;
}

void table_free(struct table *table)
{
    if (!table)
        return;
    free(table->slots);
    free(table->entries);
    free(table);
}

void table_clear(struct table *table)
{
    memset(table->slots, 0, (table->slot_mask + 1) * sizeof(*table->slots));
    table->count = 0;
}

size_t table_count(const struct table *table)
{
    return table->count;
}

static char *entry_at(const struct table *table, size_t number)
{
    return table->entries + (number - 1) * table->entry_bytes;
}

/* The slot that holds the key, or the empty one where it would go. */
static struct slot *probe(const struct table *table, const void *key, uint32_t hash)
{
    for (size_t at = hash;; at++) {
        struct slot *slot = &table->slots[at & table->slot_mask];

        if (!slot->entry ||
            (slot->hash == hash && !memcmp(entry_at(table, slot->entry), key, table->key_bytes)))
            return slot;
    }
}

static struct slot *slot_of(const struct table *table, const void *key)
{
    return probe(table, key, (uint32_t)hash_bytes(key, table->key_bytes));
}

void *table_find(const struct table *table, const void *key)
{
    const struct slot *slot = slot_of(table, key);

    return slot->entry ? entry_at(table, slot->entry) + table->value_offset : NULL;
}

static bool double_slots(struct table *table)
{
    size_t mask = table->slot_mask * 2 + 1;
    struct slot *slots = mask <= UINT32_MAX ? calloc(mask + 1, sizeof(*slots)) : NULL;

    if (!slots)
        return false;
    for (size_t old = 0; old <= table->slot_mask; old++) {
        size_t at = table->slots[old].hash;

        if (!table->slots[old].entry)
            continue;
        while (slots[at & mask].entry)
            at++;
        slots[at & mask] = table->slots[old];
    }
    free(table->slots);
    table->slots = slots;
    table->slot_mask = mask;
    return true;
}

void *table_insert(struct table *table, const void *key)
{
    uint32_t hash = (uint32_t)hash_bytes(key, table->key_bytes);
    struct slot *slot = probe(table, key, hash);

    if (slot->entry)
        return entry_at(table, slot->entry) + table->value_offset;
    if (array_reserve(&table->entries, &table->capacity, table->count + 1, table->entry_bytes))
        return NULL;
    if (table->count >= (table->slot_mask + 1) / 4 * 3) {
        if (!double_slots(table))
            return NULL;
        slot = probe(table, key, hash);
    }
    *slot = (struct slot){.hash = hash, .entry = (uint32_t)++table->count};

    char *entry = entry_at(table, slot->entry);
    memset(entry, 0, table->entry_bytes);
    memcpy(entry, key, table->key_bytes);
    return entry + table->value_offset;
}

/* Pulls back the slots that had probed past the hole, so that no tombstones build up. */
static void close_hole(struct table *table, size_t hole)
{
    size_t mask = table->slot_mask;

    for (size_t at = (hole + 1) & mask; table->slots[at].entry; at = (at + 1) & mask) {
        size_t from_home = (at - table->slots[at].hash) & mask;

        if (from_home >= ((at - hole) & mask)) {
            table->slots[hole] = table->slots[at];
            hole = at;
        }
    }
    table->slots[hole].entry = 0;
}

bool table_remove(struct table *table, const void *key)
{
    struct slot *slot = slot_of(table, key);
    uint32_t removed = slot->entry;

    if (!removed)
        return false;
    close_hole(table, (size_t)(slot - table->slots));
    if (removed != table->count) {
        const char *last = entry_at(table, table->count);

        slot_of(table, last)->entry = removed;
        memcpy(entry_at(table, removed), last, table->entry_bytes);
    }
    table->count--;
    return true;
}

/* Backwards, because a removal fills its place with the last entry, which was already visited. */
bool table_next(const struct table *table, struct table_cursor *cursor)
{
    size_t number = cursor->key ? cursor->visited - 1 : table->count;

    if (!number)
        return false;
    cursor->visited = number;
    cursor->key = entry_at(table, number);
    cursor->value = entry_at(table, number) + table->value_offset;
    return true;
}
