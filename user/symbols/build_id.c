#include "symbols/build_id.h"

#include <stdio.h>
#include <stdlib.h>

const char *build_id_to_hex(const struct build_id *id, char text[BUILD_ID_TEXT_BYTES])
{
    text[0] = '\0';
    for (size_t i = 0; i < id->size_bytes; i++)
        snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
    return text;
}

bool build_id_from_hex(const char *text, struct build_id *id)
{
    size_t length = strspn(text, "0123456789abcdefABCDEF");

    *id = (struct build_id){0};
    if (!length || text[length] || length % 2 || length >= BUILD_ID_TEXT_BYTES)
        return false;
    for (; *text; text += 2)
        id->bytes[id->size_bytes++] = (uint8_t)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    return true;
}
