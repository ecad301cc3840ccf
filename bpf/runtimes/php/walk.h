/*
 * PHP: from executor_globals, which is roots[0], along the frames. `cursor` is the next one. In a
 * thread-safe build, roots[0] holds the offset of those globals in each thread's entry.
 */
#pragma once

#include "bpf/runtimes/locals.h"
#include "bpf/runtimes/php/layout.h"

/* In TSRM.c, and in no header. */
#define PHP_ENTRY_COUNT 8
#define PHP_ENTRY_THREAD_ID 16
#define PHP_MOST_MODULES 1024

HEAP_INLINE void php_search(struct heap_walk *walk)
{
    const struct php_layout *layout = HEAP_LAYOUT(php_layout, walk);
    __u64 globals = walk->program.roots[0];

    if (layout->is_threaded) {
        __u64 entry = locals_next(walk);

        if (!entry || !heap_is_own_thread(walk, heap_u64(walk, entry + PHP_ENTRY_THREAD_ID)))
            return;

        /* The C library's own struct has the thread's ID there too. An entry counts its modules. */
        __u32 count = heap_u32(walk, entry + PHP_ENTRY_COUNT);
        if (!count || count > PHP_MOST_MODULES || !heap_is_pointer(heap_u64(walk, entry)))
            return;
        locals_accept(walk);
        globals = entry + heap_u64(walk, globals);
    }
    walk->cursor = heap_u64(walk, globals + layout->globals_frame);
    walk->phase = walk->cursor ? HEAP_WALKING : walk->has_failed ? HEAP_NO_THREAD : HEAP_WHOLE;
}

/* The innermost frame's instruction is in a register, and is stored only now and then. */
HEAP_INLINE __u32 php_line(struct heap_walk *walk, __u64 function, __u64 instructions)
{
    const struct php_layout *layout = HEAP_LAYOUT(php_layout, walk);
    __u64 size_bytes = (__u64)heap_u32(walk, function + layout->function_instruction_count) *
                       layout->instruction_bytes;
    __u64 instruction = walk->kept_register;

    if (walk->frame_count || instruction - instructions >= size_bytes)
        instruction = heap_field(walk, layout->frame_instruction);
    if (instruction - instructions >= size_bytes ||
        (instruction - instructions) % layout->instruction_bytes)
        return 0;
    return heap_u32(walk, instruction + layout->instruction_line);
}

HEAP_INLINE void php_step(struct heap_walk *walk)
{
    const struct php_layout *layout = HEAP_LAYOUT(php_layout, walk);

    heap_load(walk, walk->cursor, layout->frame_bytes);

    __u64 function = heap_field(walk, layout->frame_function);
    heap_follow_link(walk, heap_field(walk, layout->frame_previous));
    if (!walk->cursor)
        walk->phase = HEAP_WHOLE;
    /* A placeholder, as for a generator that delegates. */
    if (!function)
        return;

    __u32 type = heap_u8(walk, function + layout->function_type);
    if (type == layout->type_internal) {
        walk->frame.code = heap_u64(walk, function + layout->function_name);
        walk->code.kind = PHP_CODE_INTERNAL;
        /* One with no name is the bottom of a fiber, where its native stack ends too. */
        if (walk->frame.code)
            walk->code.address = function;
        else if (walk->frame_count)
            walk->phase = HEAP_WHOLE;
        return;
    }
    walk->has_failed |= type != layout->type_user && type != layout->type_eval;
    walk->code.address = function;
    /* Each closure has a copy of its function, but not of the instructions. */
    walk->frame.code = heap_u64(walk, function + layout->function_instructions);
    walk->frame.is_entry = heap_field_u32(walk, layout->frame_flags) & layout->flag_is_entry;
    if (walk->program.wants_lines)
        walk->frame.position = php_line(walk, function, walk->frame.code);
}

HEAP_INLINE void php_set_text(struct heap_walk *walk, struct heap_text *text, __u64 field)
{
    const struct php_layout *layout = HEAP_LAYOUT(php_layout, walk);
    __u64 string = heap_u64(walk, field);

    if (!string)
        return;
    heap_load(walk, string, layout->string_text);
    if ((heap_field_u32(walk, layout->string_type) & layout->type_mask) != layout->type_string)
        walk->has_failed = 1;
    else
        heap_set_text(text, string + layout->string_text, heap_field(walk, layout->string_length));
}

HEAP_INLINE void php_describe(struct heap_walk *walk)
{
    const struct php_layout *layout = HEAP_LAYOUT(php_layout, walk);
    struct heap_code *code = &walk->code;
    __u64 class = heap_u64(walk, code->address + layout->function_class);

    php_set_text(walk, &code->texts[HEAP_NAME], code->address + layout->function_name);
    if (class)
        php_set_text(walk, &code->texts[HEAP_SCOPE], class + layout->class_name);
    if (code->kind == PHP_CODE_SCRIPT)
        php_set_text(walk, &code->texts[HEAP_FILE], code->address + layout->function_file);
}
