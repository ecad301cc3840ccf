#include "runtimes/memo.h"

#include <string.h>

#define MAX_ENTRIES 49000
#define MAX_KEPT_BYTES (8 * MIB)

void memo_forget(struct memo *memo)
{
    for (size_t i = 0; i < MEMO_MAX_TABLES; i++)
        table_free(memo->tables[i]);
    intern_free(memo->kept);
    *memo = (struct memo){0};
}

static bool has_room(const struct memo *memo)
{
    size_t entries = 0;

    for (size_t i = 0; i < MEMO_MAX_TABLES && memo->tables[i]; i++)
        entries += table_count(memo->tables[i]);
    return memo->kept && entries < MAX_ENTRIES && intern_memory_bytes(memo->kept) < MAX_KEPT_BYTES;
}

bool memo_begin(struct memo *memo, const size_t *value_bytes, size_t table_count, uint64_t now_ns)
{
    if (!has_room(memo)) {
        memo_forget(memo);
        memo->kept = intern_new();
        for (size_t i = 0; i < table_count && memo->kept; i++) {
            memo->tables[i] = table_new(sizeof(uint64_t), value_bytes[i]);
            if (!memo->tables[i])
                memo_forget(memo);
        }
    }
    memo->now_ns = now_ns;
    return memo->kept;
}

void *memo_put(struct memo *memo, unsigned table, uint64_t key, const void *value,
               size_t size_bytes)
{
    void *copy = table_insert(memo->tables[table], &key);

    return copy ? memcpy(copy, value, size_bytes) : NULL;
}
