/*
 * UTF-16, which Windows tools save, to bytes that a scanner can read and back again. Each 16-bit
 * unit is encoded on its own, so the round trip keeps even a broken surrogate pair.
 */
#pragma once

#include "core/out.h"

enum byte_order {
    NOT_UTF16,
    UTF16_LITTLE,
    UTF16_BIG,
};

/* By the byte-order mark. */
enum byte_order utf16_detect(const char *data, size_t size_bytes);
/* `text` needs room for 3/2 of `size_bytes`, and 2 more. Returns the length. */
size_t utf16_narrow(char *text, const char *data, size_t size_bytes, enum byte_order order);
/* `text` holds whole characters, as utf16_narrow() wrote them. */
void utf16_widen(struct out *out, const char *text, size_t size_bytes, enum byte_order order);
