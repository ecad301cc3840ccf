/*
 * Ruby: from the thread's execution context along its control frames. A C function has only the ID
 * of its name, which is looked up in ruby_global_symbols, roots[0].
 */
#pragma once

#include "bpf/runtimes/locals.h"
#include "bpf/runtimes/ruby/layout.h"

/* These are in symbol.c and iseq.c, and in no header. */
#define RUBY_SYMBOLS_IDS 16
#define RUBY_IDS_PER_ARRAY 512
#define RUBY_DIRECT_POSITIONS 54
#define RUBY_BLOCK_POSITIONS 512
#define RUBY_BLOCK_BYTES 80
#define RUBY_SMALLEST_OBJECT_BYTES 40

/* `cursor` is the control frame, and `bound` the end of their stack. */
HEAP_INLINE void ruby_search(struct heap_walk *walk)
{
    const struct ruby_layout *layout = HEAP_LAYOUT(ruby_layout, walk);
    __u64 context = locals_next(walk);
    __u64 thread = context ? heap_u64(walk, context + layout->context_thread) : 0;

    if (!heap_is_pointer(thread) || heap_u64(walk, thread + layout->thread_context) != context)
        return;

    __u64 stack = heap_u64(walk, context + layout->context_stack);
    __u64 size_bytes = heap_u64(walk, context + layout->context_stack_words) * 8;
    __u64 frame = heap_u64(walk, context + layout->context_frame);
    if (frame - stack >= size_bytes || size_bytes >> 32 ||
        (stack + size_bytes - frame) % layout->frame_bytes)
        return;
    locals_accept(walk);
    walk->cursor = frame;
    walk->bound = stack + size_bytes;
    walk->own_stack = (struct heap_span){stack, walk->bound};
}

HEAP_INLINE __u64 ruby_count_bits(__u64 bits)
{
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

/*
 * How many entries of the line table start at or before a position. The first positions have 7
 * bits each. Then each block has the count before it, 9 bits for the count before each of its
 * later words, and 8 words with a bit for each position.
 */
HEAP_INLINE __u64 ruby_line_rank(struct heap_walk *walk, __u64 index, __u64 position)
{
    if (position < RUBY_DIRECT_POSITIONS)
        return heap_u64(walk, index + position / 9 * 8) >> position % 9 * 7 & 0x7f;
    position -= RUBY_DIRECT_POSITIONS;

    __u64 block =
        index + RUBY_DIRECT_POSITIONS / 9 * 8 + position / RUBY_BLOCK_POSITIONS * RUBY_BLOCK_BYTES;
    __u64 word = position % RUBY_BLOCK_POSITIONS / 64, rank = heap_u32(walk, block);
    if (word)
        rank += heap_u64(walk, block + 8) >> (word - 1) * 9 & 0x1ff;
    return rank + ruby_count_bits(heap_u64(walk, block + 16 + word * 8) << (63 - position % 64));
}

/* Of the body that is loaded. */
HEAP_INLINE __u32 ruby_line(struct heap_walk *walk, __u64 next_position)
{
    const struct ruby_layout *layout = HEAP_LAYOUT(ruby_layout, walk);
    __u64 count = heap_field_u32(walk, layout->body_line_count), entry = 0;

    /* Compiled code does not keep the position up to date, and may leave an older frame's. */
    if (next_position > heap_field_u32(walk, layout->body_words))
        return 0;
    if (count > 1 && next_position)
        entry =
            ruby_line_rank(walk, heap_field(walk, layout->body_line_index), next_position - 1) - 1;
    if (entry >= count)
        return 0;
    return heap_u32(walk, heap_field(walk, layout->body_lines) + entry * layout->line_bytes);
}

HEAP_INLINE void ruby_read_frame(struct heap_walk *walk)
{
    const struct ruby_layout *layout = HEAP_LAYOUT(ruby_layout, walk);

    heap_load(walk, walk->cursor, layout->frame_bytes);

    __u64 environment = heap_field(walk, layout->frame_environment);
    __u32 flags = heap_u32(walk, environment), kind = flags & layout->kind_mask;
    walk->cursor += layout->frame_bytes;
    if (walk->cursor >= walk->bound)
        walk->phase = HEAP_WHOLE;
    /* The flags are stored as a tagged integer. */
    walk->has_failed |= ~flags & 1;
    if (kind == layout->kind_c_function) {
        __u64 method = heap_u64(walk, environment - 16);

        walk->code.kind = RUBY_CODE_C_FUNCTION;
        walk->code.address = walk->frame.code = heap_u64(
            walk, heap_u64(walk, method + layout->method_definition) + layout->definition_id);
    }
    if (flags & layout->flag_is_c || kind == layout->kind_dummy)
        return;

    __u64 body = heap_u64(walk, heap_field(walk, layout->frame_code) + layout->code_body);
    __u64 instruction = heap_field(walk, layout->frame_instruction);
    heap_load(walk, body, layout->body_bytes);

    __u64 instructions = heap_field(walk, layout->body_instructions);
    walk->code.address = walk->frame.code = body;
    /* While an extension is initialised, a frame that never starts stands for its file. */
    __u64 offset_bytes = instruction - instructions;
    if (offset_bytes || !walk->frame_count || kind != layout->kind_top)
        walk->frame.is_entry = flags & layout->flag_is_entry;
    /* An instruction is the address of the code that runs it. */
    if (!walk->loop_address)
        walk->loop_address = heap_u64(walk, instructions);
    if (walk->program.wants_lines)
        walk->frame.position = ruby_line(walk, offset_bytes / 8);
}

/* `flag` says that the innermost frame is behind us. Compiled code pushes one before filling it. */
HEAP_INLINE void ruby_step(struct heap_walk *walk)
{
    ruby_read_frame(walk);
    if (walk->has_failed && !walk->flag)
        walk->has_failed = walk->code.address = walk->frame.is_entry = walk->loop_address = 0;
    walk->flag = 1;
}

/* Returns its flags. */
HEAP_INLINE __u32 ruby_load_object(struct heap_walk *walk, __u64 object)
{
    heap_load(walk, object, RUBY_SMALLEST_OBJECT_BYTES);
    return heap_field_u32(walk, 0);
}

HEAP_INLINE __u64 ruby_element(struct heap_walk *walk, __u64 array, __u64 index)
{
    const struct ruby_layout *layout = HEAP_LAYOUT(ruby_layout, walk);
    __u32 flags = ruby_load_object(walk, array);

    walk->has_failed |= (flags & layout->type_mask) ^ layout->type_array;
    array = flags & layout->array_is_embedded ? array + layout->array_embedded
                                              : heap_field(walk, layout->array_pointer);
    return heap_u64(walk, array + index * 8);
}

HEAP_INLINE void ruby_set_text(struct heap_walk *walk, struct heap_text *text, __u64 string)
{
    const struct ruby_layout *layout = HEAP_LAYOUT(ruby_layout, walk);
    __u32 flags = ruby_load_object(walk, string);

    /* A path may be a pair: as it was given, and the real one. */
    if ((flags & layout->type_mask) == layout->type_array) {
        string = flags & layout->array_is_embedded
                     ? heap_field(walk, layout->array_embedded)
                     : heap_u64(walk, heap_field(walk, layout->array_pointer));
        flags = ruby_load_object(walk, string);
    }

    __u64 size_bytes = heap_field(walk, layout->string_length);
    if ((flags & layout->type_mask) != layout->type_string)
        walk->has_failed = 1;
    else if (flags & layout->string_is_on_heap)
        heap_set_text(text, heap_field(walk, layout->string_pointer), size_bytes);
    else if (layout->string_embedded > layout->string_length)
        heap_set_text(text, string + layout->string_embedded, size_bytes);
    else /* in 3.1 the length is among the flags */
        heap_set_string(walk, text, string + layout->string_embedded);
}

HEAP_INLINE void ruby_describe(struct heap_walk *walk)
{
    const struct ruby_layout *layout = HEAP_LAYOUT(ruby_layout, walk);
    __u64 address = walk->code.address, name;

    if (walk->code.kind == RUBY_CODE_SCRIPT) {
        /* After a step, the body is still loaded. */
        if (!walk->flag)
            heap_load(walk, address, layout->body_bytes);
        name = heap_field(walk, layout->body_label);
        ruby_set_text(walk, &walk->code.texts[HEAP_FILE], heap_field(walk, layout->body_path));
    } else if (walk->program.roots[0]) {
        __u64 serial = address >> (address > layout->last_operator_id ? layout->id_shift & 63 : 0);
        __u64 arrays = heap_u64(walk, walk->program.roots[0] + RUBY_SYMBOLS_IDS);

        /* Each ID has its string, and then its symbol. */
        name = ruby_element(walk, ruby_element(walk, arrays, serial / RUBY_IDS_PER_ARRAY),
                            serial % RUBY_IDS_PER_ARRAY * 2);
    } else {
        /* User space finds the name, and keeps it apart from those of other IDs. */
        walk->has_failed = 1;
        return;
    }
    ruby_set_text(walk, &walk->code.texts[HEAP_NAME], name);
}
