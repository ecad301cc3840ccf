/* The names and lines of Java methods. */
#include <errno.h>

#include "runtimes/hotspot/hotspot.h"

#define MAX_LINE_ENTRIES 65536
#define LINE_ESCAPE 0xff

/* Pack200's UNSIGNED5. From 20 on it leaves out the byte 0. */
uint32_t hotspot_stream_next(struct hotspot_stream *stream)
{
    uint32_t sum = 0, excluded = stream->version >= 20;

    for (unsigned i = 0; i < 5; i++) {
        uint32_t byte = (uint32_t)peek_number(stream->peek, stream->address++, 1);

        sum += (byte - excluded) << 6 * i;
        if (byte < 192)
            break;
    }
    return sum;
}

static uint32_t next_signed(struct hotspot_stream *stream)
{
    uint32_t value = hotspot_stream_next(stream);

    return value >> 1 ^ -(value & 1);
}

static void append_symbol(const struct hotspot_layout *layout, struct peek *peek, uint64_t symbol,
                          struct out *text)
{
    size_t length = min_u64(hotspot_get(peek, symbol, layout->symbol_length), PEEK_TEXT_CHARACTERS);
    char *room = out_reserve(text, length);

    if (peek_expect(peek, room && length) && room &&
        peek_bytes(peek, symbol + layout->symbol_body.at, room, length) &&
        peek_expect(peek, !memchr(room, '\0', length)))
        out_commit(text, room + length);
}

void hotspot_pool_symbol(const struct hotspot_layout *layout, struct peek *peek, uint64_t pool,
                         uint64_t index, struct out *text)
{
    uint64_t symbol = peek_word(peek, pool + layout->pool_bytes.at + index * sizeof(uint64_t));

    append_symbol(layout, peek, symbol & ~UINT64_C(1), text);
}

/* A lambda's class ends in its address, which would keep equal stacks of two processes apart. */
static void tidy_class_name(struct out *name)
{
    const char *address = strstr(out_string(name), "+0x");

    if (address)
        out_commit(name, address);
    for (size_t i = 0; i < name->size_bytes; i++)
        if (name->data[i] == '/')
            name->data[i] = '.';
}

static void read_method(struct hotspot *vm, struct peek *peek, struct hotspot_method *method)
{
    const struct hotspot_layout *layout = vm->layout;
    uint64_t pool = hotspot_get(peek, method->constant, layout->constant_pool);
    uint64_t holder = hotspot_get(peek, pool, layout->pool_holder);
    uint64_t file =
        hotspot_get(peek, pool, layout->pool_file) + hotspot_get(peek, holder, layout->class_file);
    struct out name = OUT_MEMORY, file_name = OUT_MEMORY;

    method->bytecodes = method->constant + layout->constant_bytes.at;
    method->bytecode_bytes =
        (uint32_t)hotspot_get(peek, method->constant, layout->constant_code_size);
    append_symbol(layout, peek, hotspot_get(peek, holder, layout->class_name), &name);
    tidy_class_name(&name);
    out_char(&name, '.');
    hotspot_pool_symbol(layout, peek, pool,
                        hotspot_get(peek, method->constant, layout->constant_name), &name);
    if (file && vm->host->wants_lines)
        hotspot_pool_symbol(layout, peek, pool, file, &file_name);
    if (!peek->error) {
        method->name = intern_string(vm->memo.kept, out_string(&name));
        method->file =
            file_name.size_bytes ? intern_string(vm->memo.kept, out_string(&file_name)) : 0;
    }
    peek_expect(peek, method->name);
    out_free(&name);
    out_free(&file_name);
}

bool hotspot_method_find(struct hotspot *vm, uint64_t address, struct hotspot_method *method)
{
    struct hotspot_method *known = table_find(vm->memo.tables[HOTSPOT_METHODS], &address);
    struct peek peek = {.memory = &vm->target->memory};

    if (known && memo_is_fresh(&vm->memo, known->checked_ns)) {
        *method = *known;
        return true;
    }
    /* An unloaded class's memory goes to another, with the same addresses as like as not. */
    *method = (struct hotspot_method){.constant =
                                          hotspot_get(&peek, address, vm->layout->method_constant),
                                      .checked_ns = vm->memo.now_ns};
    read_method(vm, &peek, method);
    if (known && peek.error == -ESRCH) {
        *method = *known;
        return true;
    }
    known = peek.error ? NULL : table_insert(vm->memo.tables[HOTSPOT_METHODS], &address);
    if (known)
        *known = *method;
    return !peek.error;
}

/* The table follows the bytecodes, and is in no order. */
static uint32_t line_of(struct hotspot *vm, const struct hotspot_method *method, uint32_t wanted)
{
    const struct hotspot_layout *layout = vm->layout;
    struct peek peek = {.memory = &vm->target->memory};
    struct hotspot_stream stream = {&peek, method->bytecodes + method->bytecode_bytes,
                                    layout->version};
    uint32_t index = 0, line = 0, best_index = 0, best_line = 0, byte;

    if (!(hotspot_get(&peek, method->constant, layout->constant_flags) & layout->has_lines.at))
        return 0;
    for (int i = 0;
         i < MAX_LINE_ENTRIES && (byte = (uint32_t)peek_number(&peek, stream.address++, 1)); i++) {
        index += byte == LINE_ESCAPE ? next_signed(&stream) : byte >> 3;
        line += byte == LINE_ESCAPE ? next_signed(&stream) : byte & 7;
        if (index <= wanted && index >= best_index) {
            best_index = index;
            best_line = line;
        }
        if (index == wanted)
            break;
    }
    return peek.error ? 0 : best_line;
}

struct hotspot_scope hotspot_method_scope(struct hotspot *vm, const struct hotspot_method *method,
                                          int32_t bytecode_index)
{
    uint32_t index = bytecode_index < 0 ? 0 : (uint32_t)bytecode_index;

    return (struct hotspot_scope){
        method->name, method->file,
        method->file && bytecode_index != HOTSPOT_NO_INDEX ? line_of(vm, method, index) : 0};
}
