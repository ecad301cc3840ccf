/* CPython: from _PyRuntime, which is roots[0], to the thread's state and along its frames. */
#pragma once

#include "bpf/runtimes/locals.h"
#include "bpf/runtimes/python/layout.h"

/* A reference may be tagged in its lowest bits. */
#define PYTHON_TAG_MASK 3ULL

/* Begins the walk if the state is this thread's and has frames. It need not hold the GIL. */
HEAP_INLINE int python_adopt(struct heap_walk *walk, __u64 thread)
{
    const struct python_layout *layout = HEAP_LAYOUT(python_layout, walk);
    __u64 holder = thread;

    if (!heap_is_own_thread(walk, heap_u64(walk, thread + layout->thread_id)))
        return 0;
    walk->flag = 1;
    if (layout->thread_c_frame)
        holder = heap_u64(walk, thread + layout->thread_c_frame);

    /* From 3.15 an idle thread has a lone shim. */
    __u64 frame = heap_u64(walk, holder + layout->current_frame);
    if (!frame || (layout->entries == PYTHON_ENTRIES_HAVE_SHIMS &&
                   !heap_u64(walk, frame + layout->frame_previous)))
        return 0;
    walk->cursor = frame;
    walk->context = holder;
    walk->bound = 0;
    walk->phase = HEAP_WALKING;
    return 1;
}

HEAP_INLINE int python_is_listed(struct heap_walk *walk, __u64 thread)
{
    const struct python_layout *layout = HEAP_LAYOUT(python_layout, walk);
    __u64 previous = heap_u64(walk, thread + layout->thread_previous);
    __u64 link = previous ? previous + layout->thread_next
                          : heap_u64(walk, thread + layout->thread_interpreter) +
                                layout->interpreter_threads;

    return heap_u64(walk, link) == thread;
}

HEAP_INLINE void python_note(struct heap_walk *walk, __u64 thread_pointer, __u64 thread)
{
    __u64 *hint = heap_hint(walk, walk->start_stack ^ thread_pointer);

    if (hint)
        *hint = thread;
}

/* In a new process, until user space has told us where its libpython lies. */
HEAP_INLINE void python_search_locals(struct heap_walk *walk)
{
    __u64 thread = locals_next(walk);

    if (!thread || !python_is_listed(walk, thread))
        return;
    python_adopt(walk, thread);
    if (walk->flag) {
        locals_accept(walk);
        walk->phase = walk->context ? HEAP_WALKING : HEAP_WHOLE;
    }
}

/*
 * `cursor` is the next thread, and `bound` is where the next interpreter's address lies. `flag`
 * says that this thread has a state.
 */
HEAP_INLINE void python_search(struct heap_walk *walk)
{
    const struct python_layout *layout = HEAP_LAYOUT(python_layout, walk);
    __u64 thread = walk->cursor;

    if (!walk->program.roots[0]) {
        python_search_locals(walk);
        return;
    }
    if (!walk->search_steps++) {
        const __u64 *hint = heap_hint(walk, walk->start_stack ^ walk->thread_pointer);

        walk->bound = walk->program.roots[0] + layout->runtime_interpreters;
        thread = hint ? *hint : 0;
        if (!heap_is_pointer(thread) || !python_is_listed(walk, thread))
            return;
    } else if (thread) {
        walk->cursor = heap_u64(walk, thread + layout->thread_next);
        /* Or each of a thousand sleepers would go through the whole list. */
        if (HEAP_HINTS_ARE_AMPLE)
            python_note(walk, heap_u64(walk, thread + layout->thread_id), thread);
    } else {
        __u64 interpreter = heap_u64(walk, walk->bound);

        walk->bound = interpreter + layout->interpreter_next;
        if (interpreter)
            walk->cursor = heap_u64(walk, interpreter + layout->interpreter_threads);
        else
            walk->phase = walk->flag ? HEAP_WHOLE : HEAP_NO_THREAD;
        return;
    }
    if (python_adopt(walk, thread))
        python_note(walk, walk->thread_pointer, thread);
}

/* One more than the offset of the frame's instruction, in the units that its version counts in. */
HEAP_INLINE __u32 python_position(struct heap_walk *walk, __u64 code)
{
    const struct python_layout *layout = HEAP_LAYOUT(python_layout, walk);
    __u64 bytecode = code + layout->code_bytecode;

    if (layout->entries == PYTHON_ALL_ARE_ENTRIES)
        return heap_field_u32(walk, layout->frame_instruction) + 1;
    if (layout->frame_copy) {
        __u64 copy = heap_field_u32(walk, layout->frame_copy);

        bytecode = heap_u64(walk, heap_u64(walk, code + layout->code_copies) +
                                      layout->copies_entries + copy * 8);
    }
    return (__u32)((heap_field(walk, layout->frame_instruction) + 2 - bytecode) / 2);
}

/* `cursor` is the frame. In 3.11 `context` is the C frame of the loop that runs it. */
HEAP_INLINE void python_step(struct heap_walk *walk)
{
    const struct python_layout *layout = HEAP_LAYOUT(python_layout, walk);
    __u64 frame = walk->cursor;

    heap_load(walk, frame, layout->frame_bytes);
    heap_follow_link(walk, heap_field(walk, layout->frame_previous));
    if (layout->entries == PYTHON_ALL_ARE_ENTRIES) {
        walk->frame.is_entry = 1;
    } else if ((__u8)heap_field_u32(walk, layout->frame_entry) >= layout->frame_first_shim_owner) {
        walk->frame.is_entry = 1;
        walk->frame.address = frame;
    }
    /* Only an entry can be outermost. Any other was caught while it was being linked. */
    if (!walk->cursor)
        walk->phase = walk->frame.is_entry ? HEAP_WHOLE : HEAP_UNREADABLE;
    if (walk->frame.address) {
        if (layout->entries == PYTHON_ENTRIES_HAVE_SHIMS)
            return;
        walk->frame.address = walk->context;
        walk->context = heap_u64(walk, walk->context + layout->c_frame_previous);
    }

    __u64 code = heap_field(walk, layout->frame_code) & ~PYTHON_TAG_MASK;
    walk->has_failed |= !code;
    walk->code.address = walk->frame.code = code;
    if (walk->program.wants_lines)
        walk->frame.position = python_position(walk, code);
}

HEAP_INLINE void python_set_text(struct heap_walk *walk, struct heap_text *text, __u64 string)
{
    const struct python_layout *layout = HEAP_LAYOUT(python_layout, walk);

    heap_load(walk, string, layout->text_ascii_data);

    __u32 state = heap_field_u32(walk, layout->text_state);
    if (!(state & layout->text_is_compact))
        return;
    text->unit_bytes = state >> (layout->text_kind_shift & 31) & 7;
    string += state & layout->text_is_ascii ? layout->text_ascii_data : layout->text_compact_data;
    heap_set_text(text, string, heap_field(walk, layout->text_length) * text->unit_bytes);
}

/* `bound` is the type of code objects, once one has been seen. */
HEAP_INLINE void python_describe(struct heap_walk *walk)
{
    const struct python_layout *layout = HEAP_LAYOUT(python_layout, walk);
    struct heap_code *code = &walk->code;

    heap_load(walk, code->address, layout->code_bytes);

    __u64 type = heap_field(walk, layout->object_type);
    if (!type ||
        (type != walk->bound && heap_u64(walk, type + layout->type_bytes) != layout->code_bytes)) {
        walk->has_failed = 1;
        return;
    }
    walk->bound = type;

    __u64 file = heap_field(walk, layout->code_file), table = heap_field(walk, layout->code_lines);
    code->first_line = heap_field_u32(walk, layout->code_first_line);
    python_set_text(walk, &code->texts[HEAP_NAME], heap_field(walk, layout->code_name));
    python_set_text(walk, &code->texts[HEAP_FILE], file);
    if (walk->program.wants_lines)
        heap_set_text(&code->texts[HEAP_TABLE], table + layout->bytes_data,
                      heap_u64(walk, table + layout->bytes_size));
}
