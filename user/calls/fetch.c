#include "calls/fetch.h"

static size_t padded(size_t size_bytes)
{
    return sizeof(struct item) + ((size_bytes + 7) & ~(size_t)7);
}

/* Sets how much the step wants and may have. False for what takes more than one read. */
static bool measure(const struct capture_step *step, const struct call_entry *entry,
                    const struct calls_config *config, uint64_t *size_bytes, uint64_t *most_bytes)
{
    *size_bytes = step->op == CAPTURE_FIXED    ? step->size
                  : step->op == CAPTURE_STRING ? CAPTURE_PATH_BYTES
                                               : entry->args[step->size % CALL_ARGS];
    *most_bytes = step->op == CAPTURE_STRING ? CAPTURE_PATH_BYTES
                  : step->op == CAPTURE_DATA ? config->data_bytes
                                             : CAPTURE_STRUCT_BYTES;
    return step->op == CAPTURE_STRING || step->op == CAPTURE_FIXED || step->op == CAPTURE_SIZED ||
           step->op == CAPTURE_DATA;
}

static void fetch(struct out *whole, const struct capture_step *step,
                  const struct call_entry *entry, const struct calls_config *config,
                  struct call_memory memory)
{
    uint64_t address = entry->args[step->arg % CALL_ARGS], size_bytes, most_bytes;

    if (!address || !measure(step, entry, config, &size_bytes, &most_bytes))
        return;

    size_t wanted_bytes = min_u64(size_bytes, most_bytes);
    char *at = out_reserve(whole, padded(wanted_bytes));
    if (!at)
        return;

    struct item item = {step->op, step->arg, .flags = size_bytes > most_bytes ? ITEM_CUT : 0};
    char *data = at + sizeof(item);
    size_t read_bytes = memory.read(memory.context, &entry->header, address, data, wanted_bytes);
    const char *end = step->op == CAPTURE_STRING ? memchr(data, '\0', read_bytes) : NULL;
    if (end)
        item.size_bytes = (__u16)(end - data);
    else if (read_bytes < wanted_bytes)
        item.flags = ITEM_FAULTED;
    else
        item.size_bytes = (__u16)read_bytes;
    if (step->op == CAPTURE_STRING && !end)
        item.flags |= ITEM_CUT;
    memcpy(at, &item, sizeof(item));
    out_commit(whole, at + padded(item.size_bytes));
}

void call_fetch_items(struct out *whole, const struct call_entry *entry, size_t size_bytes,
                      const struct calls_config *config, struct call_memory memory)
{
    const struct capture_step *steps = config->plans[entry->header.detail % CALL_INDEXES].on_entry;
    struct items items = items_of(entry, size_bytes, sizeof(*entry), entry->item_bytes);

    whole->size_bytes = 0;
    out_bytes(whole, entry, sizeof(*entry));
    for (size_t i = 0; i < ENTRY_STEPS && steps[i].op; i++) {
        const struct item *item = items_take(&items, steps[i].arg);

        if (item)
            out_bytes(whole, item, padded(item->size_bytes));
        else
            fetch(whole, &steps[i], entry, config, memory);
    }
    if (!whole->error)
        ((struct call_entry *)whole->data)->item_bytes =
            (__u16)(whole->size_bytes - sizeof(*entry));
}
