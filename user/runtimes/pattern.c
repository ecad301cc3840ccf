#include "runtimes/pattern.h"

#include <stdlib.h>

size_t pattern_match(const uint8_t *code, size_t size_bytes, const char *pattern)
{
    for (size_t at = 0; at < size_bytes; at++, pattern += 3) {
        if (pattern[0] != '.' && strtoul(pattern, NULL, 16) != code[at])
            break;
        if (!pattern[2])
            return at + 1;
    }
    return 0;
}

size_t pattern_match_any(const uint8_t *code, size_t size_bytes, const char *const *patterns)
{
    size_t length = 0;

    while (*patterns && !length)
        length = pattern_match(code, size_bytes, *patterns++);
    return length;
}

size_t pattern_find(const uint8_t *code, size_t size_bytes, const char *const *patterns)
{
    size_t at = 0;

    while (at < size_bytes && !pattern_match_any(code + at, size_bytes - at, patterns))
        at++;
    return at;
}
