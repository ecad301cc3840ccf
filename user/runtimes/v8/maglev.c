/*
 * Until V8 14 the Maglev compiler writes no table of source positions. Each call has a safepoint,
 * though, which names an exit for deoptimising, and the relocations give that exit's position.
 * Each check of a type or an overflow branches to an exit too.
 */
#include "runtimes/pattern.h"
#include "runtimes/v8/v8.h"
#include "symbols/infer.h"

#define SAFEPOINT_HEADER_BYTES 16
#define MAX_SAFEPOINTS 65536
#define INSTRUCTIONS_RELOCATIONS 16
#define MAX_RELOCATION_BYTES MIB
#define EXIT_BYTES 4
#define BRANCH_BYTES 6
#define NEAR_BYTES 512
#define MAX_BRANCHES 16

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

static struct v8_position position_of_exit(struct peek *peek, const struct v8_maglev *code,
                                           uint64_t number)
{
    uint64_t array = v8_field(peek, code->header, INSTRUCTIONS_RELOCATIONS);
    size_t size_bytes = (uint32_t)v8_integer(v8_field(peek, array, V8_ARRAY_LENGTH));
    struct out bytes = OUT_MEMORY;
    struct v8_position position = {-1, -1};
    char *data =
        number && size_bytes < MAX_RELOCATION_BYTES ? out_reserve(&bytes, size_bytes) : NULL;

    if (data && peek_bytes(peek, array - 1 + V8_ARRAY_DATA, data, size_bytes)) {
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

struct v8_position v8_maglev_call(struct v8 *v8, const struct v8_maglev *code, uint64_t return_pc)
{
    struct peek peek = {.memory = &v8->target->memory};

    return position_of_exit(&peek, code, find_exit(v8, &peek, code->end, return_pc - code->start));
}

/* The number, plus one, of the exit at an address, or 0. */
static uint64_t exit_at(const struct v8_maglev *code, uint64_t address)
{
    bool is_one =
        address >= code->exits && address < code->end && (address - code->exits) % EXIT_BYTES == 0;

    return is_one ? 1 + (address - code->exits) / EXIT_BYTES : 0;
}

static uint64_t check_before(struct peek *peek, const struct v8_maglev *code, uint64_t pc)
{
    uint8_t bytes[NEAR_BYTES];
    size_t size_bytes = min_u64(sizeof(bytes), pc - code->start);
    uint64_t number = 0;
    int32_t distance;

    peek_bytes(peek, pc - size_bytes, bytes, size_bytes);
    for (size_t end = size_bytes; end >= BRANCH_BYTES && !number; end--) {
        memcpy(&distance, bytes + end - sizeof(distance), sizeof(distance));
        if (pattern_match(bytes + end - BRANCH_BYTES, BRANCH_BYTES, "0f 8."))
            number = exit_at(code, pc - size_bytes + end + (uint64_t)(int64_t)distance);
    }
    return number;
}

static uint64_t check_after(struct peek *peek, const struct v8_maglev *code, uint64_t pc)
{
    uint8_t bytes[NEAR_BYTES];
    struct branch branch;

    for (int i = 0; i < MAX_BRANCHES && pc >= code->start && pc < code->exits; i++) {
        size_t size_bytes = min_u64(sizeof(bytes), code->exits - pc);

        if (!peek_bytes(peek, pc, bytes, size_bytes) ||
            !infer_first_branch(bytes, size_bytes, pc, &branch))
            break;
        if (exit_at(code, branch.target))
            return exit_at(code, branch.target);
        pc = branch.may_fall_through ? branch.end : branch.target;
    }
    return 0;
}

void v8_maglev_neighbours(struct v8 *v8, const struct v8_maglev *code, uint64_t pc,
                          struct v8_position *before, struct v8_position *after)
{
    struct peek peek = {.memory = &v8->target->memory};

    *before = position_of_exit(&peek, code, check_before(&peek, code, pc));
    *after = position_of_exit(&peek, code, check_after(&peek, code, pc));
}
