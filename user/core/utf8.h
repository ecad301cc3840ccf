#pragma once

#include <stddef.h>
#include <stdint.h>

#define UTF8_MAX_BYTES 4

/* Returns the length. What is no character, such as a surrogate, becomes U+FFFD. */
static inline size_t utf8_encode(char to[UTF8_MAX_BYTES], uint32_t code)
{
    if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        code = 0xfffd;

    size_t count = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = count - 1; i; i--, code >>= 6)
        to[i] = (char)(0x80 | (code & 0x3f));
    to[0] = (char)(count > 1 ? 0xf00 >> count | code : code);
    return count;
}
