/*
 * Perl: along the calls in its stack of contexts, and in the stacks below that one, since sort and
 * magic start a new one. A build without threads has &PL_curstackinfo, &PL_curcop and &PL_stack_sp
 * as its roots.
 */
#pragma once

#include "bpf/runtimes/locals.h"
#include "bpf/runtimes/perl/layout.h"

/* The glob of a source file is named "_<FILE". */
#define PERL_FILE_PREFIX_BYTES 2

/*
 * `cursor` is the stack, `bound` the index of a call in it, and `context` the statement. `guess` is
 * the top of its values, until the first step there.
 */
HEAP_INLINE void perl_enter_stack(struct heap_walk *walk, __u64 stack, __u64 top)
{
    walk->guess = top;
    walk->cursor = stack;
    walk->bound =
        (__s32)heap_u32(walk, stack + HEAP_LAYOUT(perl_layout, walk)->stackinfo_call_index);
}

HEAP_INLINE __u32 perl_type_of(struct heap_walk *walk, __u64 value)
{
    const struct perl_layout *layout = HEAP_LAYOUT(perl_layout, walk);

    if (!heap_is_pointer(value))
        return 0;
    return heap_u32(walk, value + layout->value_flags) & layout->value_type_mask;
}

HEAP_INLINE int perl_is_stack(struct heap_walk *walk, __u64 value)
{
    const struct perl_layout *layout = HEAP_LAYOUT(perl_layout, walk);

    return perl_type_of(walk, value) == layout->value_is_array &&
           heap_u32(walk, value + layout->value_references) == 1;
}

HEAP_INLINE void perl_search(struct heap_walk *walk)
{
    const struct perl_layout *layout = HEAP_LAYOUT(perl_layout, walk);
    __u64 stack, statement_at = walk->program.roots[1], top_at = walk->program.roots[2];

    if (layout->is_threaded) {
        __u64 interpreter = locals_next(walk);

        stack = interpreter ? heap_u64(walk, interpreter + layout->interpreter_stackinfo) : 0;
        /* The two are not compared, since they differ while Perl changes stacks. */
        if (!heap_is_pointer(stack) ||
            !perl_is_stack(walk, heap_u64(walk, stack + layout->stackinfo_stack)) ||
            !perl_is_stack(walk, heap_u64(walk, interpreter + layout->interpreter_stack)))
            return;
        locals_accept(walk);
        statement_at = interpreter + layout->interpreter_statement;
        top_at = interpreter + layout->interpreter_top;
    } else {
        stack = heap_u64(walk, walk->program.roots[0]);
        walk->phase = stack ? HEAP_WALKING : HEAP_NO_THREAD;
    }
    perl_enter_stack(walk, stack, heap_u64(walk, top_at));
    walk->context = heap_u64(walk, statement_at);
}

HEAP_INLINE void perl_show(struct heap_walk *walk, enum perl_code_kind kind, __u64 address)
{
    walk->code.kind = kind;
    walk->code.address = address;
    if (walk->program.wants_lines)
        walk->frame.position =
            heap_u32(walk, walk->context + HEAP_LAYOUT(perl_layout, walk)->statement_line);
}

HEAP_INLINE void perl_leave_stack(struct heap_walk *walk, __u64 contexts, int follows_entry)
{
    const struct perl_layout *layout = HEAP_LAYOUT(perl_layout, walk);
    __u64 previous = heap_u64(walk, walk->cursor + layout->stackinfo_previous);

    if (!previous) {
        perl_show(walk, PERL_CODE_MAIN, walk->context);
        walk->frame.is_entry = 1;
        walk->phase = HEAP_WHOLE;
        return;
    }
    /* A sort block has a context of type 0. A sub that it calls last looks like the entry. */
    walk->frame.is_entry = !follows_entry &&
                           (__s32)heap_u32(walk, walk->cursor + layout->stackinfo_index) >= 0 &&
                           !(heap_u8(walk, contexts + layout->context_type) & layout->type_mask);

    __u64 values = heap_u64(walk, previous + layout->stackinfo_stack);
    __u64 last = heap_u64(walk, heap_u64(walk, values + layout->value_body) + layout->array_last);
    perl_enter_stack(walk, previous, heap_u64(walk, values + layout->value_table) + last * 8);
}

/*
 * An XS sub has no context. But the call has just taken it, or its glob or a reference to it, off
 * the stack of values, where it mostly still lies.
 */
HEAP_INLINE void perl_guess_native_sub(struct heap_walk *walk)
{
    const struct perl_layout *layout = HEAP_LAYOUT(perl_layout, walk);
    __u64 value = heap_u64(walk, walk->guess + 8);
    __u32 type = perl_type_of(walk, value);

    walk->guess = 0;
    if (type && type != layout->value_is_code) {
        value = heap_u64(walk, value + layout->value_table);
        if (type == layout->value_is_glob)
            value = heap_u64(walk, value + layout->glob_code);
    }
    if (perl_type_of(walk, value) == layout->value_is_code) {
        __u64 sub = heap_u64(walk, value + layout->value_body);

        if (heap_u32(walk, sub + layout->code_flags) & layout->code_is_native) {
            walk->code.kind = PERL_CODE_NATIVE;
            walk->code.address = walk->frame.code = sub;
            walk->frame.address = heap_u64(walk, sub + layout->code_function);
        }
    }
    if (!walk->frame.address)
        walk->code.address = 0;
    walk->has_failed = 0;
}

/* `flag` says whether the last call in this stack was an entry. */
HEAP_INLINE void perl_step(struct heap_walk *walk)
{
    const struct perl_layout *layout = HEAP_LAYOUT(perl_layout, walk);

    if (walk->guess) {
        perl_guess_native_sub(walk);
        return;
    }

    __u64 contexts = heap_u64(walk, walk->cursor + layout->stackinfo_contexts);
    __s64 index = (__s64)walk->bound;
    int follows_entry = (int)walk->flag;

    walk->flag = 0;
    if (index < 0) {
        perl_leave_stack(walk, contexts, follows_entry);
        return;
    }

    __u64 call = contexts + index * layout->context_bytes;
    __u32 flags = heap_u8(walk, call + layout->context_type), type = flags & layout->type_mask;
    walk->bound = (__s32)heap_u32(walk, call + layout->context_outer_call);
    walk->has_failed |= (__s64)walk->bound >= index;
    if (type != layout->type_sub && (type != layout->type_eval || flags & layout->type_eval_block))
        return;

    /* Native code leaves no operation to return to. */
    walk->flag = walk->frame.is_entry = !heap_u64(walk, call + layout->context_return);
    if (type == layout->type_eval) {
        perl_show(walk, PERL_CODE_EVAL, walk->context);
    } else if (flags & layout->type_pattern_code) {
        return;
    } else {
        __u64 value = heap_u64(walk, call + layout->context_code);

        /* It is being left. */
        if (!value) {
            walk->context = heap_u64(walk, call + layout->context_statement);
            return;
        }

        __u64 sub = heap_u64(walk, value + layout->value_body);
        perl_show(walk, PERL_CODE_SUB, sub);
        walk->frame.code = heap_u64(walk, sub + layout->code_start);
    }

    /* Until a sub's first statement, the current one is still its caller's. */
    __u64 statement = heap_u64(walk, call + layout->context_statement);
    if (statement == walk->context && !walk->frame_count) {
        walk->frame.position = 0;
        walk->code.address = type == layout->type_eval ? 0 : walk->code.address;
    }
    walk->context = statement;
}

HEAP_INLINE void perl_set_key(struct heap_walk *walk, struct heap_text *text, __u64 key)
{
    const struct perl_layout *layout = HEAP_LAYOUT(perl_layout, walk);

    if (key)
        heap_set_text(text, key + layout->key_text, heap_u32(walk, key + layout->key_length));
}

HEAP_INLINE __u64 perl_name_of_stash(struct heap_walk *walk, __u64 stash)
{
    const struct perl_layout *layout = HEAP_LAYOUT(perl_layout, walk);
    __u64 holder = heap_u64(walk, stash + layout->value_body);

    if (layout->stash_last_bucket)
        holder = heap_u64(walk, stash + layout->value_table) +
                 (heap_u64(walk, holder + layout->stash_last_bucket) + 1) * 8;

    /* A package with several names keeps an array of them. */
    __u64 name = heap_u64(walk, holder + layout->stash_name);
    return heap_u32(walk, holder + layout->stash_name_count) ? heap_u64(walk, name) : name;
}

HEAP_INLINE void perl_describe_sub(struct heap_walk *walk, __u64 sub)
{
    const struct perl_layout *layout = HEAP_LAYOUT(perl_layout, walk);
    __u64 name = heap_u64(walk, sub + layout->code_glob), stash_at = sub + layout->code_stash;

    if (name && !(heap_u32(walk, sub + layout->code_flags) & layout->code_is_named)) {
        __u64 glob = heap_u64(walk, name + layout->value_body);

        name = heap_u64(walk, glob + layout->glob_name);
        stash_at = glob + layout->glob_stash;
    }
    perl_set_key(walk, &walk->code.texts[HEAP_NAME], name);

    __u64 stash = heap_u64(walk, stash_at);
    if (stash)
        perl_set_key(walk, &walk->code.texts[HEAP_SCOPE], perl_name_of_stash(walk, stash));
}

HEAP_INLINE void perl_describe(struct heap_walk *walk)
{
    const struct perl_layout *layout = HEAP_LAYOUT(perl_layout, walk);
    __u64 address = walk->code.address, file;

    if (walk->code.kind <= PERL_CODE_NATIVE) {
        perl_describe_sub(walk, address);
        file = walk->code.kind == PERL_CODE_SUB ? heap_u64(walk, address + layout->code_file) : 0;
    } else {
        file = heap_u64(walk, address + layout->statement_file);
        if (file && !layout->is_threaded)
            file = heap_u64(walk, heap_u64(walk, file + layout->value_body) + layout->glob_name) +
                   layout->key_text + PERL_FILE_PREFIX_BYTES;
    }
    if (file)
        heap_set_string(walk, &walk->code.texts[HEAP_FILE], file);
}
