#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define BUILD_ID_MAX_BYTES 63
#define BUILD_ID_TEXT_BYTES (2 * BUILD_ID_MAX_BYTES + 1)

struct build_id {
    uint8_t size_bytes; /* 0 if there is none */
    uint8_t bytes[BUILD_ID_MAX_BYTES];
};

static inline bool build_id_matches(const struct build_id *a, const struct build_id *b)
{
    return a->size_bytes && a->size_bytes == b->size_bytes &&
           !memcmp(a->bytes, b->bytes, a->size_bytes);
}

/* In lower case; empty if there is none. Returns `text`. */
const char *build_id_to_hex(const struct build_id *id, char text[BUILD_ID_TEXT_BYTES]);
bool build_id_from_hex(const char *text, struct build_id *id);
