#include "core/btf_subset.h"

#include <bpf/btf.h>
#include <errno.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/table.h"

struct btf_subset {
    const struct btf *source;
    struct table *new_ids; /* by source ID */
    uint32_t *source_ids;  /* by new ID, less one */
    size_t count, capacity;
    bool is_short_of_memory;
};

struct btf_subset *btf_subset_new(const struct btf *source)
{
    struct btf_subset *subset = malloc(sizeof(*subset));
    struct table *new_ids = subset ? table_new(sizeof(uint32_t), sizeof(uint32_t)) : NULL;

    if (!new_ids) {
        free(subset);
        return NULL;
    }
    *subset = (struct btf_subset){.source = source, .new_ids = new_ids};
    return subset;
}

void btf_subset_free(struct btf_subset *subset)
{
    if (!subset)
        return;
    table_free(subset->new_ids);
    free(subset->source_ids);
    free(subset);
}

uint32_t btf_subset_add(struct btf_subset *subset, uint32_t source_id)
{
    if (!source_id)
        return 0;

    uint32_t *new_id = table_insert(subset->new_ids, &source_id);
    if (!new_id || ARRAY_RESERVE(subset->source_ids, subset->capacity, subset->count + 1)) {
        subset->is_short_of_memory = true;
        return 0;
    }
    if (!*new_id) {
        subset->source_ids[subset->count++] = source_id;
        *new_id = (uint32_t)subset->count;
    }
    return *new_id;
}

/* Adds what the type refers to, which the caller's loop then copies in its turn. */
static void renumber(struct btf_subset *subset, struct btf_type *type)
{
    if (btf_is_ptr(type)) {
        type->type = 0;
    } else if (btf_is_mod(type) || btf_is_typedef(type)) {
        type->type = btf_subset_add(subset, type->type);
    } else if (btf_is_array(type)) {
        btf_array(type)->type = btf_subset_add(subset, btf_array(type)->type);
        btf_array(type)->index_type = btf_subset_add(subset, btf_array(type)->index_type);
    } else if (btf_is_composite(type)) {
        for (unsigned i = 0; i < btf_vlen(type); i++)
            btf_members(type)[i].type = btf_subset_add(subset, btf_members(type)[i].type);
    }
}

int btf_subset_write(struct btf_subset *subset, struct out *out)
{
    struct btf *copy = btf__new_empty();
    int id = copy ? 0 : -ENOMEM;
    __u32 size_bytes = 0;

    for (size_t i = 0; id >= 0 && i < subset->count; i++) {
        id = btf__add_type(copy, subset->source,
                           btf__type_by_id(subset->source, subset->source_ids[i]));
        if (id >= 0)
            renumber(subset, (struct btf_type *)btf__type_by_id(copy, (__u32)id));
    }

    const void *data =
        id < 0 || subset->is_short_of_memory ? NULL : btf__raw_data(copy, &size_bytes);
    if (data)
        out_bytes(out, data, size_bytes);
    btf__free(copy);
    return id < 0 ? id : data ? out_flush(out) : -ENOMEM;
}
