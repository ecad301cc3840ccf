/* A scan cannot read another task's memory, so the items that need it are added afterwards. */
#pragma once

#include "calls/items.h"
#include "core/out.h"

struct call_memory {
    void *context;
    /* Returns how many bytes it could read. */
    size_t (*read)(void *context, const struct record *of, uint64_t address, void *data,
                   size_t size_bytes);
};

/* Replaces the contents of `whole` with the record, as its own thread would have sent it. */
void call_fetch_items(struct out *whole, const struct call_entry *entry, size_t size_bytes,
                      const struct calls_config *config, struct call_memory memory);
