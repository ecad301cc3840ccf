#include "runtimes/python/lines.h"

#define INSTRUCTION_BYTES 2
#define NO_LINE_IN_3_10 (-128)

/* The kinds of entry from 3.11. Those below the first stay on their line. */
enum location_kind {
    LOCATION_SAME_LINE = 10, /* and the next two move on by one and two lines */
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG,
    LOCATION_NONE,
};

/* Pairs: how far the next line starts after this one, and by how much its number differs. */
static uint32_t line_in_3_8(const struct heap_lines *lines, uint32_t offset_bytes)
{
    uint32_t line = lines->first_line, start = 0;

    for (size_t at = 0; at + 1 < lines->size_bytes; at += 2) {
        start += lines->table[at];
        if (start > offset_bytes)
            break;
        line += (uint32_t)(int8_t)lines->table[at + 1];
    }
    return line;
}

/* Pairs: the size of a range, and how its line differs from the last. */
static uint32_t line_in_3_10(const struct heap_lines *lines, uint64_t offset_bytes)
{
    uint32_t line = lines->first_line, end = 0;

    for (size_t at = 0; at + 1 < lines->size_bytes; at += 2) {
        int8_t change = (int8_t)lines->table[at + 1];

        end += lines->table[at];
        line += change == NO_LINE_IN_3_10 ? 0 : (uint32_t)change;
        if (end > offset_bytes)
            return change == NO_LINE_IN_3_10 ? 0 : line;
    }
    return 0;
}

/* Six bits a byte, the lowest first. The lowest of all is the sign. */
static uint32_t read_signed(const struct heap_lines *lines, size_t at)
{
    uint32_t value = 0;

    for (unsigned shift = 0; at < lines->size_bytes && shift < 32; at++, shift += 6) {
        value |= (uint32_t)(lines->table[at] & 0x3f) << shift;
        if (!(lines->table[at] & 0x40))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only the first byte of an entry has its top bit set. It has the kind and the length too. */
static uint32_t line_in_3_11(const struct heap_lines *lines, uint32_t offset)
{
    uint32_t line = lines->first_line, end = 0;

    for (size_t at = 0; at < lines->size_bytes; at++) {
        unsigned byte = lines->table[at], kind = byte >> 3 & 0xf;

        if (!(byte & 0x80))
            continue;
        if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
            line += read_signed(lines, at + 1);
        else if (kind > LOCATION_SAME_LINE && kind < LOCATION_NO_COLUMNS)
            line += kind - LOCATION_SAME_LINE;
        end += (byte & 7) + 1;
        if (end > offset)
            return kind == LOCATION_NONE ? 0 : line;
    }
    return 0;
}

uint32_t python_find_line(unsigned minor_version, const struct heap_lines *lines, uint32_t offset)
{
    if (minor_version < 10)
        return line_in_3_8(lines, offset);
    if (minor_version == 10)
        return line_in_3_10(lines, (uint64_t)offset * INSTRUCTION_BYTES);
    return line_in_3_11(lines, offset);
}
