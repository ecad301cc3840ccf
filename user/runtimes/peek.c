#include "runtimes/peek.h"

#include <errno.h>
#include <iconv.h>
#include <wchar.h>

#define PAGE_BYTES 4096

bool peek_bytes(struct peek *peek, uint64_t address, void *data, size_t size_bytes)
{
    if (!peek->error)
        peek->error = address < PAGE_BYTES
                          ? -EFAULT
                          : process_memory_read(peek->memory, address, data, size_bytes);
    if (peek->error)
        memset(data, 0, size_bytes);
    return !peek->error;
}

uint64_t peek_number(struct peek *peek, uint64_t address, size_t size_bytes)
{
    uint64_t number = 0;

    peek_bytes(peek, address, &number, min_u64(size_bytes, sizeof(number)));
    return number;
}

const char *peek_string(struct peek *peek, uint64_t address, char *text, size_t size_bytes)
{
    /* The page after its end may not be mapped. */
    size_t first_bytes = min_u64(size_bytes, PAGE_BYTES - address % PAGE_BYTES);

    peek_bytes(peek, address, text, first_bytes);
    if (first_bytes < size_bytes && !memchr(text, '\0', first_bytes))
        peek_bytes(peek, address + first_bytes, text + first_bytes, size_bytes - first_bytes);
    text[size_bytes - 1] = '\0';
    return text;
}

/* From wchar_t, which unlike UTF-16 needs no module that a static build would lack. */
static void append_wide(struct out *text, wchar_t *wide, size_t count)
{
    size_t from_bytes = count * sizeof(*wide), to_bytes = from_bytes;
    char *from = (char *)wide, *to = out_reserve(text, to_bytes);
    iconv_t converter = iconv_open("UTF-8//IGNORE", "WCHAR_T");

    if (converter == (iconv_t)-1)
        return;
    if (to) {
        iconv(converter, &from, &from_bytes, &to, &to_bytes);
        out_commit(text, to);
    }
    iconv_close(converter);
}

void peek_characters(struct peek *peek, uint64_t address, uint64_t count, bool is_utf16,
                     struct out *text)
{
    uint16_t units[PEEK_TEXT_CHARACTERS];
    wchar_t wide[PEEK_TEXT_CHARACTERS];
    size_t length = 0;

    count = min_u64(count, PEEK_TEXT_CHARACTERS);
    if (!count || !peek_bytes(peek, address, units, count << is_utf16))
        return;
    for (size_t i = 0; i < count; i++) {
        wchar_t unit = is_utf16 ? units[i] : ((const uint8_t *)units)[i];

        if (unit >> 10 == 0xdc00 >> 10 && length && wide[length - 1] >> 10 == 0xd800 >> 10)
            wide[length - 1] = 0x10000 + ((wide[length - 1] & 0x3ff) << 10) + (unit & 0x3ff);
        else
            wide[length++] = unit;
    }
    append_wide(text, wide, length);
}

bool peek_expect(struct peek *peek, bool holds)
{
    if (!holds && !peek->error)
        peek->error = -EINVAL;
    return !peek->error;
}

bool peek_has_ended(const struct process_memory *memory, uint64_t address)
{
    uint8_t byte;

    return process_memory_read_bulk(memory, address, &byte, 1) == -ESRCH;
}
