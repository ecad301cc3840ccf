#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define BUILD_ID_MAX_BYTES 63

struct build_id {
    uint8_t size_bytes; /* 0 if there is none */
    uint8_t bytes[BUILD_ID_MAX_BYTES];
};

static inline bool build_id_matches(const struct build_id *a, const struct build_id *b)
{
    return a->size_bytes && a->size_bytes == b->size_bytes &&
           !memcmp(a->bytes, b->bytes, a->size_bytes);
}
