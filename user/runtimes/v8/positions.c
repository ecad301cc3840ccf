/* From a place in bytecode or machine code to one in the source, and from that to a line. */
#include <stdlib.h>

#include "runtimes/v8/v8.h"

#define MAX_TABLE_BYTES (4 * MIB)
#define MAX_SOURCE_CHARACTERS (128 * MIB)
#define MAX_LINES (1 << 20)
#define CHUNK_BYTES (64 * KIB)
#define SCRIPT_LINE_OFFSET 24
#define SCRIPT_ID 64
#define FIRST_NON_PREFIX 4

/* Reads a byte array a piece at a time. */
struct v8_stream {
    struct peek *peek;
    uint64_t address, end;
    size_t at, count;
    uint8_t bytes[256];
};

static struct v8_stream stream_of(struct peek *peek, uint64_t array, uint64_t data_offset)
{
    uint64_t size_bytes = (uint32_t)v8_integer(v8_field(peek, array, V8_ARRAY_LENGTH));
    uint64_t start = array - 1 + data_offset;

    peek_expect(peek, size_bytes <= MAX_TABLE_BYTES);
    return (struct v8_stream){.peek = peek, .address = start, .end = start + size_bytes};
}

static bool has_more(const struct v8_stream *stream)
{
    return !stream->peek->error && (stream->at < stream->count || stream->address < stream->end);
}

static uint8_t next_byte(struct v8_stream *stream)
{
    if (!peek_expect(stream->peek, has_more(stream)))
        return 0;
    if (stream->at == stream->count) {
        stream->at = 0;
        stream->count = min_u64(sizeof(stream->bytes), stream->end - stream->address);
        peek_bytes(stream->peek, stream->address, stream->bytes, stream->count);
        stream->address += stream->count;
    }
    return stream->bytes[stream->at++];
}

static uint64_t next_number(struct v8_stream *stream)
{
    uint64_t number = 0, byte = 0x80;

    for (unsigned shift = 0; byte & 0x80 && shift < 64; shift += 7) {
        byte = next_byte(stream);
        number |= (byte & 0x7f) << shift;
    }
    return number;
}

bool v8_is_bytes(struct v8 *v8, uint64_t value)
{
    uint32_t type = v8_type_of(v8, value);

    return type == v8->layout.bytes_type || type == v8->layout.plain_bytes_type;
}

/* A bit for positions in C++, then 30 for the offset and 16 for the inlining, each plus one. */
struct v8_position v8_position_unpack(uint64_t packed)
{
    return (struct v8_position){packed & 1 ? -1 : (int64_t)(packed >> 1 & 0x3fffffff) - 1,
                                (int64_t)(packed >> 31 & 0xffff) - 1};
}

struct v8_position v8_position_at(struct v8 *v8, struct peek *peek, uint64_t table,
                                  uint64_t code_offset)
{
    struct v8_stream stream = stream_of(peek, table, V8_ARRAY_DATA);
    uint64_t at = 0, packed = 0;

    /* Entries are differences. The one of the code has flags in its low bits. */
    for (peek_expect(peek, v8_is_bytes(v8, table)); has_more(&stream);) {
        at += next_number(&stream) >> (v8->layout.major < 14 ? 1 : 2);
        if (at > code_offset)
            break;

        uint64_t difference = next_number(&stream);
        packed += difference >> 1 ^ -(difference & 1);
    }
    return v8_position_unpack(peek->error ? 0 : packed);
}

static void find_line_ends(const uint8_t *chunk, uint64_t first, uint64_t count, bool is_utf16,
                           uint32_t *previous, struct out *ends)
{
    for (uint32_t i = 0; i < count; i++) {
        uint32_t character =
            is_utf16 ? chunk[2 * (size_t)i] | chunk[2 * (size_t)i + 1] << 8 : chunk[i];
        uint32_t position = (uint32_t)first + i;

        if (character == '\r' || (character == '\n' && *previous != '\r') || character == 0x2028 ||
            character == 0x2029)
            out_bytes(ends, &position, sizeof(position));
        *previous = character;
    }
}

/* V8 has a list of its own only once something has asked it for a line. */
static uint32_t read_line_ends(struct v8 *v8, struct peek *peek, uint64_t source)
{
    struct v8_characters text = v8_characters_of(v8, peek, source);
    uint8_t *chunk = malloc(CHUNK_BYTES);
    struct out ends = OUT_MEMORY;
    uint32_t previous = 0, number = 0;

    peek_expect(peek, chunk && text.count <= MAX_SOURCE_CHARACTERS);
    for (uint64_t at = 0, count; chunk && at < text.count && !peek->error; at += count) {
        count = min_u64(text.count - at, CHUNK_BYTES >> text.is_utf16);

        size_t size_bytes = count << text.is_utf16;
        ssize_t got = process_memory_read_bulk(peek->memory, text.address + (at << text.is_utf16),
                                               chunk, size_bytes);
        if (peek_expect(peek, got == (ssize_t)size_bytes &&
                                  ends.size_bytes < MAX_LINES * sizeof(uint32_t)))
            find_line_ends(chunk, at, count, text.is_utf16, &previous, &ends);
    }
    if (!peek->error && !ends.error)
        number = intern_bytes(v8->memo.kept, out_string(&ends), ends.size_bytes);
    out_free(&ends);
    free(chunk);
    return number;
}

uint32_t v8_line_at(struct v8 *v8, uint64_t script, int64_t offset)
{
    struct peek peek = {.memory = &v8->target->memory};

    if (!v8->host->wants_lines || !script || offset < 0)
        return 0;

    uint64_t source = v8_field(&peek, script, v8->layout.script_source);
    uint64_t id = v8_field(&peek, script, SCRIPT_ID);
    int64_t first_line = 1 + (int64_t)v8_integer(v8_field(&peek, script, SCRIPT_LINE_OFFSET));
    const struct v8_script *known = memo_find(&v8->memo, V8_SCRIPTS, source);
    if (!peek.error && (!known || known->id != id))
        known =
            memo_put(&v8->memo, V8_SCRIPTS, source,
                     &(struct v8_script){id, read_line_ends(v8, &peek, source)}, sizeof(*known));
    if (peek.error || !known || !known->line_ends)
        return 0;

    size_t size_bytes, low = 0;
    const uint32_t *ends = intern_get(v8->memo.kept, known->line_ends, &size_bytes);
    for (size_t high = size_bytes / sizeof(*ends); low < high;) {
        size_t middle = low + (high - low) / 2;

        if (ends[middle] < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return first_line + (int64_t)low > 0 ? (uint32_t)(first_line + (int64_t)low) : 0;
}

uint32_t v8_bytecode_line(struct v8 *v8, uint64_t script, uint64_t bytecode, uint64_t offset)
{
    struct peek peek = {.memory = &v8->target->memory};

    if (!v8->host->wants_lines)
        return 0;

    uint64_t table = v8_field(&peek, bytecode, v8->layout.bytecode_positions);
    /* The table counts from the check of the stack that comes before the first bytecode. */
    return v8_line_at(v8, script, v8_position_at(v8, &peek, table, offset + 1).offset);
}

/* The table has the size of the prologue's machine code, and then that of each bytecode's. */
uint32_t v8_baseline_line(struct v8 *v8, uint64_t script, uint64_t bytecode, uint64_t table,
                          uint64_t code_offset)
{
    const struct v8_bytecode_sizes *known = &v8->bytecode_sizes;
    struct peek peek = {.memory = &v8->target->memory};

    if (!v8->host->wants_lines || !v8_is_bytes(v8, table))
        return 0;
    if (!v8->sought_bytecode_sizes)
        v8->bytecode_sizes = v8_find_bytecode_sizes(v8->target->object);
    v8->sought_bytecode_sizes = true;

    struct v8_stream sizes = stream_of(&peek, table, V8_ARRAY_DATA);
    struct v8_stream codes = stream_of(&peek, bytecode, v8->layout.bytecode_data);
    uint64_t end = next_number(&sizes), offset = 0;
    while (has_more(&sizes) && (end += next_number(&sizes)) <= code_offset) {
        size_t code = next_byte(&codes), width = 0;

        if (code < FIRST_NON_PREFIX) {
            width = 1 + code % 2;
            code = next_byte(&codes);
        }
        if (code >= known->count)
            return 0;

        unsigned size_bytes = known->sizes[width * known->count + code];
        for (unsigned i = 1; i < size_bytes; i++)
            next_byte(&codes);
        offset += size_bytes + !!width;
    }
    return peek.error ? 0 : v8_bytecode_line(v8, script, bytecode, offset);
}
