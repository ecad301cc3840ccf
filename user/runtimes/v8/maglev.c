/*
 * Until V8 14 the Maglev compiler writes no table of source positions. Each call has a safepoint,
 * though, which names an exit for deoptimising, and the relocations give that exit's position.
 */
#include "runtimes/v8/v8.h"

#define SAFEPOINT_HEADER_BYTES 16
#define MAX_SAFEPOINTS 65536
#define INSTRUCTIONS_RELOCATIONS 16
#define MAX_RELOCATION_BYTES MIB

/* Relocations are written backwards. An exit has four, of successive modes. */
struct __attribute__((packed)) v8_exit_record {
    uint32_t index;
    uint8_t index_distance, index_mode;
    uint8_t reason, reason_distance, reason_mode;
    uint32_t inlining;
    uint8_t inlining_distance, inlining_mode;
    uint32_t offset;
    uint8_t offset_distance, offset_mode;
};

/* The exit's number plus one, or 0. The table lies after the instructions. */
static uint64_t find_exit(struct v8 *v8, struct peek *peek, uint64_t table, uint64_t return_offset)
{
    uint64_t words = peek_word(peek, table + (v8->layout.major < 13 ? 0 : sizeof(uint32_t)));
    uint64_t count = (uint32_t)words, sizes = words >> 32, entry = table + SAFEPOINT_HEADER_BYTES;
    uint64_t register_bytes = sizes >> 1 & 7, pc_bytes = sizes >> 4 & 7,
             exit_bytes = sizes >> 7 & 7;

    for (uint64_t i = 0; sizes & 1 && i < min_u64(count, MAX_SAFEPOINTS) && !peek->error; i++) {
        uint64_t exit_offset = peek_number(peek, entry + pc_bytes + exit_bytes, pc_bytes) - 1;

        if (peek_number(peek, entry, pc_bytes) == return_offset || exit_offset == return_offset)
            return peek_number(peek, entry + pc_bytes, exit_bytes);
        entry += 2 * pc_bytes + exit_bytes + 1 + register_bytes;
    }
    return 0;
}

static bool is_exit(const struct v8_exit_record *record, uint64_t index)
{
    return __builtin_bswap32(record->index) == index && record->offset_mode % 4 == 3 &&
           record->inlining_mode == record->offset_mode + 4 &&
           record->reason_mode == record->offset_mode + 8 &&
           record->index_mode == record->offset_mode + 12 && !record->index_distance &&
           !record->reason_distance && !record->inlining_distance;
}

struct v8_position v8_maglev_position(struct v8 *v8, uint64_t header, uint64_t end,
                                      uint64_t return_offset)
{
    struct peek peek = {.memory = &v8->target->memory};
    uint64_t number = find_exit(v8, &peek, end, return_offset);
    uint64_t array = v8_field(&peek, header, INSTRUCTIONS_RELOCATIONS);
    size_t size_bytes = (uint32_t)v8_integer(v8_field(&peek, array, V8_ARRAY_LENGTH));
    struct out bytes = OUT_MEMORY;
    struct v8_position position = {-1, -1};
    char *data =
        number && size_bytes < MAX_RELOCATION_BYTES ? out_reserve(&bytes, size_bytes) : NULL;

    if (data && peek_bytes(&peek, array - 1 + V8_ARRAY_DATA, data, size_bytes)) {
        for (size_t at = 0; at + sizeof(struct v8_exit_record) <= size_bytes; at++) {
            const struct v8_exit_record *record = (const void *)(data + at);

            if (is_exit(record, number - 1))
                position = (struct v8_position){(int32_t)__builtin_bswap32(record->offset),
                                                (int32_t)__builtin_bswap32(record->inlining)};
        }
    }
    out_free(&bytes);
    return position;
}
