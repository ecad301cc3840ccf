/* The name in a java.lang.Thread. The kernel has only its first 15 bytes, or none of it. */
#include "runtimes/hotspot/hotspot.h"

#define MAX_FIELDS 256
#define MAX_NAME_CHARACTERS 256
#define ACCESS_STATIC 8

/* Until 20 a field is six numbers of 16 bits. From 21 some follow only if its flags say so. */
enum {
    OLD_ACCESS,
    OLD_NAME,
    OLD_OFFSET_LOW = 4,
    OLD_OFFSET_HIGH,
    OLD_SLOTS
};
enum {
    HAS_INITIAL_VALUE = 1,
    HAS_GENERIC_TYPE = 4,
    IS_CONTENDED = 16
};

struct hotspot_class_field {
    uint32_t name, offset, access;
};

static struct hotspot_class_field next_field(struct hotspot_stream *stream, bool is_packed)
{
    struct hotspot_class_field field;
    uint16_t slots[OLD_SLOTS];

    if (!is_packed) {
        peek_bytes(stream->peek, stream->address, slots, sizeof(slots));
        stream->address += sizeof(slots);
        return (struct hotspot_class_field){
            slots[OLD_NAME], ((uint32_t)slots[OLD_OFFSET_HIGH] << 16 | slots[OLD_OFFSET_LOW]) >> 2,
            slots[OLD_ACCESS]};
    }
    field.name = hotspot_stream_next(stream);
    hotspot_stream_next(stream);
    field.offset = hotspot_stream_next(stream);
    field.access = hotspot_stream_next(stream);
    for (uint32_t optional =
             hotspot_stream_next(stream) & (HAS_INITIAL_VALUE | HAS_GENERIC_TYPE | IS_CONTENDED);
         optional; optional &= optional - 1)
        hotspot_stream_next(stream);
    return field;
}

/* The offset of an instance's field, or 0. With no name, that of its first. */
static uint64_t field_offset(const struct hotspot_layout *layout, struct peek *peek,
                             struct hotspot_field class_variable, const char *name)
{
    uint64_t type = hotspot_get(peek, 0, class_variable), least = 0;
    uint64_t pool = hotspot_get(peek, type, layout->class_pool);
    bool is_packed = layout->class_field_stream.size_bytes;
    struct hotspot_stream stream = {
        peek,
        hotspot_get(peek, type, is_packed ? layout->class_field_stream : layout->class_fields) +
            layout->array_data.at,
        layout->version};
    uint64_t count = is_packed ? hotspot_stream_next(&stream)
                               : hotspot_get(peek, type, layout->class_field_count);

    /* The count of those that the JVM adds. */
    if (is_packed)
        hotspot_stream_next(&stream);
    for (uint64_t i = 0; i < min_u64(count, MAX_FIELDS); i++) {
        struct hotspot_class_field field = next_field(&stream, is_packed);
        struct out text = OUT_MEMORY;

        hotspot_pool_symbol(layout, peek, pool, field.name, &text);
        if (!(field.access & ACCESS_STATIC) && (!name || !strcmp(out_string(&text), name)) &&
            (!least || field.offset < least))
            least = field.offset;
        out_free(&text);
    }
    return peek->error ? 0 : least;
}

static uint64_t reference_at(const struct hotspot_layout *layout, struct peek *peek,
                             uint64_t address)
{
    if (!layout->compresses_pointers)
        return peek_word(peek, address);
    return hotspot_get(peek, 0, layout->object_base) +
           (peek_number(peek, address, sizeof(uint32_t))
            << hotspot_get(peek, 0, layout->object_shift) % 64);
}

/* The collector may have moved it. Its class is in one of three forms, by the JVM's flags. */
static bool is_string(const struct hotspot_layout *layout, struct peek *peek, uint64_t object)
{
    uint64_t wanted = hotspot_get(peek, 0, layout->string_class);
    uint64_t narrow = (wanted - hotspot_get(peek, 0, layout->class_base)) >>
                      hotspot_get(peek, 0, layout->class_shift) % 64;
    uint64_t second = peek_word(peek, object + sizeof(uint64_t));

    return second == wanted || (uint32_t)second == narrow ||
           peek_word(peek, object) >> 42 == narrow;
}

static uint32_t read_name(struct hotspot *vm, struct peek *peek)
{
    const struct hotspot_layout *layout = vm->layout;
    struct hotspot_name_fields *fields = &vm->name_fields;
    struct out text = OUT_MEMORY;

    if (!fields->header_bytes)
        *fields = (struct hotspot_name_fields){
            .thread_name = field_offset(layout, peek, layout->thread_class, "name"),
            .string_value = field_offset(layout, peek, layout->string_class, "value"),
            .string_coder = field_offset(layout, peek, layout->string_class, "coder"),
            .header_bytes = field_offset(layout, peek, layout->string_class, NULL)};
    peek_expect(peek, hotspot_get(peek, vm->thread, layout->thread_stack_base) - vm->thread_sp <
                          hotspot_get(peek, vm->thread, layout->thread_stack_size));

    uint64_t thread = hotspot_get(peek, vm->thread, layout->thread_object);
    if (layout->handle_object.size_bytes)
        thread = peek_word(peek, thread);

    uint64_t string = reference_at(layout, peek, thread + fields->thread_name);
    uint64_t array = reference_at(layout, peek, string + fields->string_value);
    uint64_t count = peek_number(peek, array + fields->header_bytes, sizeof(uint32_t));
    uint64_t data = fields->header_bytes + sizeof(uint32_t);
    bool is_utf16 = !fields->string_coder || peek_number(peek, string + fields->string_coder, 1);

    peek_expect(peek, fields->thread_name && is_string(layout, peek, string));
    peek_characters(peek, array + (layout->version < 23 ? (data + 7) & ~UINT64_C(7) : data),
                    min_u64(count >> (is_utf16 && fields->string_coder), MAX_NAME_CHARACTERS),
                    is_utf16, &text);

    uint32_t name = text.size_bytes ? intern_string(vm->memo.kept, out_string(&text)) : 0;
    out_free(&text);
    return name;
}

const char *hotspot_thread_name(struct hotspot *vm, pid_t tid)
{
    uint64_t key = (uint64_t)tid;
    struct hotspot_thread *known = vm->thread ? table_insert(vm->memo.tables[HOTSPOT_THREADS], &key)
                                              : table_find(vm->memo.tables[HOTSPOT_THREADS], &key);
    struct peek peek = {.memory = &vm->target->memory};

    if (known && vm->thread && (!known->name || !memo_is_fresh(&vm->memo, known->checked_ns))) {
        uint32_t name = read_name(vm, &peek);

        if (name)
            *known = (struct hotspot_thread){vm->memo.now_ns, name};
    }
    return known && known->name ? intern_get(vm->memo.kept, known->name, NULL) : NULL;
}
