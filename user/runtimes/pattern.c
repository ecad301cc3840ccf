#include "runtimes/pattern.h"

#include <stdbool.h>

static bool digit_matches(char digit, unsigned value)
{
    return digit == '.' || digit == "0123456789abcdef"[value];
}

size_t pattern_match(const uint8_t *code, size_t size_bytes, const char *pattern)
{
    for (size_t at = 0; at < size_bytes; at++, pattern += 3) {
        if (!digit_matches(pattern[0], code[at] >> 4) || !digit_matches(pattern[1], code[at] & 15))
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
