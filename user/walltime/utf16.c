#include "walltime/utf16.h"

/* Starts the pair of bytes that stands for half a unit at the end of a file that was cut. */
#define ODD_BYTE 0xf8

enum byte_order utf16_detect(const char *data, size_t size_bytes)
{
    if (size_bytes >= 2 && !memcmp(data, "\xff\xfe", 2))
        return UTF16_LITTLE;
    return size_bytes >= 2 && !memcmp(data, "\xfe\xff", 2) ? UTF16_BIG : NOT_UTF16;
}

size_t utf16_narrow(char *text, const char *data, size_t size_bytes, enum byte_order order)
{
    const unsigned char *from = (const unsigned char *)data;
    unsigned char *to = (unsigned char *)text;

    for (; size_bytes >= 2; size_bytes -= 2, from += 2) {
        unsigned unit = order == UTF16_BIG ? from[0] << 8 | from[1] : from[1] << 8 | from[0];

        if (unit < 0x80) {
            *to++ = unit;
        } else {
            *to++ = 0xe0 | unit >> 12;
            *to++ = 0x80 | (unit >> 6 & 0x3f);
            *to++ = 0x80 | (unit & 0x3f);
        }
    }
    if (size_bytes) {
        *to++ = ODD_BYTE | *from >> 6;
        *to++ = 0x80 | (*from & 0x3f);
    }
    return (size_t)((char *)to - text);
}

void utf16_widen(struct out *out, const char *text, size_t size_bytes, enum byte_order order)
{
    const unsigned char *at = (const unsigned char *)text, *end = at + size_bytes;

    while (at < end) {
        unsigned unit = *at++;

        if (unit >= ODD_BYTE && at < end) {
            out_char(out, (char)(unit << 6 | (*at++ & 0x3f)));
            continue;
        }
        if (unit >= 0x80 && end - at >= 2) {
            unit = (unit & 0x0f) << 12 | (at[0] & 0x3f) << 6 | (at[1] & 0x3f);
            at += 2;
        }
        out_char(out, (char)(order == UTF16_BIG ? unit >> 8 : unit));
        out_char(out, (char)(order == UTF16_BIG ? unit : unit >> 8));
    }
}
