/*
 * What has been learnt of one process: tables keyed by address, and the texts that their values
 * name by number. All is forgotten at once when there is too much.
 */
#pragma once

#include "core/intern.h"
#include "core/table.h"
#include "core/util.h"

#define MEMO_MAX_TABLES 8
/* What was read is believed for this long. Code is not freed and replaced so soon after it ran. */
#define MEMO_TRUST_NS NS_PER_SEC

struct memo {
    struct table *tables[MEMO_MAX_TABLES];
    struct intern *kept;
    uint64_t now_ns; /* of the sample in hand */
};

/* Before each sample's walk, and never within one, since a stack borrows the texts. */
bool memo_begin(struct memo *memo, const size_t *value_bytes, size_t table_count, uint64_t now_ns);
void memo_forget(struct memo *memo);

static inline void *memo_find(struct memo *memo, unsigned table, uint64_t key)
{
    return table_find(memo->tables[table], &key);
}

/* Returns the copy, which lasts until the table's next change, or NULL when memory is short. */
void *memo_put(struct memo *memo, unsigned table, uint64_t key, const void *value,
               size_t size_bytes);

static inline bool memo_is_fresh(const struct memo *memo, uint64_t checked_ns)
{
    return memo->now_ns < checked_ns + MEMO_TRUST_NS;
}

/* NULL for number 0. */
static inline const char *memo_text(const struct memo *memo, uint32_t number)
{
    return number ? intern_get(memo->kept, number, NULL) : NULL;
}
