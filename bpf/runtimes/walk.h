/*
 * What a walker is written in. It is compiled twice: in BPF for the running thread, and in user
 * space for one that is asleep. A walker NAME has three functions:
 *
 *   NAME_search()    tries one place for the thread's state, and sets the phase once it knows
 *   NAME_step()      moves one frame outward. If the frame is to be shown, it sets code.address,
 *                    code.kind and, in frame.code, a number that tells it from its namesakes
 *   NAME_describe()  fills in the rest of `code` from those two
 *
 * Nothing that is read can be trusted. A read that fails gives 0 and sets `has_failed`.
 */
#pragma once

#include "bpf/runtimes/heap.h"

#define HEAP_INLINE static inline __attribute__((always_inline))
#define HEAP_LAYOUT(type, walk) ((const struct type *)(walk)->program.layout)

/* The copies give a negative number if they fail, and then zeroes. A hint may be NULL, and
 * lasts until the next is asked for. */
#ifdef __bpf__
#define heap_copy(walk, to, size, from) bpf_probe_read_user(to, size, (void *)(from))
#define heap_copy_string(walk, to, size, from) bpf_probe_read_user_str(to, size, (void *)(from))
HEAP_INLINE __u64 *heap_hint(const struct heap_walk *walk, __u64 key);
#define HEAP_HINTS_ARE_AMPLE 0
#else
long heap_copy(const struct heap_walk *walk, void *to, __u32 size_bytes, __u64 from);
/* Returns the size with the NUL. */
long heap_copy_string(const struct heap_walk *walk, char *to, __u32 size_bytes, __u64 from);
__u64 *heap_hint(const struct heap_walk *walk, __u64 key);
#define HEAP_HINTS_ARE_AMPLE 1
#endif

HEAP_INLINE __u64 heap_u64(struct heap_walk *walk, __u64 address)
{
    walk->has_failed |= heap_copy(walk, &walk->word, sizeof(__u64), address);
    return walk->word;
}

HEAP_INLINE __u32 heap_u32(struct heap_walk *walk, __u64 address)
{
    walk->has_failed |= heap_copy(walk, &walk->word, sizeof(__u32), address);
    return (__u32)walk->word;
}

HEAP_INLINE __u8 heap_u8(struct heap_walk *walk, __u64 address)
{
    walk->has_failed |= heap_copy(walk, &walk->word, sizeof(__u8), address);
    return (__u8)walk->word;
}

/*
 * A read costs the same whatever its size, so a struct is best loaded whole. Its fields last until
 * the next load or heap_set_string().
 */
HEAP_INLINE void heap_load(struct heap_walk *walk, __u64 address, __u64 size_bytes)
{
    walk->has_failed |= heap_copy(walk, walk->block, size_bytes % HEAP_BLOCK_BYTES, address);
}

HEAP_INLINE __u64 heap_field(const struct heap_walk *walk, __u64 offset)
{
    return walk->block[offset % HEAP_BLOCK_BYTES / 8];
}

HEAP_INLINE __u32 heap_field_u32(const struct heap_walk *walk, __u64 offset)
{
    return (__u32)(heap_field(walk, offset) >> offset % 8 * 8);
}

/* A read that faults is slow, so a guess is checked first. */
HEAP_INLINE int heap_is_pointer(__u64 value)
{
    return !(value & 0xff00000000000007) && value >> 16;
}

/* pthread_self() is the thread pointer, or lies a little below it. */
HEAP_INLINE int heap_is_own_thread(const struct heap_walk *walk, __u64 pthread)
{
    return walk->thread_pointer - pthread < 4096;
}

/* Moves `cursor` along a list. Comparing with the last link at a power of two finds any cycle. */
HEAP_INLINE void heap_follow_link(struct heap_walk *walk, __u64 next)
{
    if (!(walk->links & (walk->links + 1)))
        walk->earlier_link = walk->cursor;
    walk->links++;
    walk->cursor = next;
    if (walk->cursor == walk->earlier_link)
        walk->phase = HEAP_CYCLIC;
}

HEAP_INLINE __u64 heap_mix(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

HEAP_INLINE void heap_set_text(struct heap_text *text, __u64 address, __u64 size_bytes)
{
    text->address = address;
    text->size_bytes = size_bytes >> 31 ? 1U << 31 : size_bytes;
}

/* A C string. One that does not end in time is left empty. */
HEAP_INLINE void heap_set_string(struct heap_walk *walk, struct heap_text *text, __u64 address)
{
    long size_bytes = heap_copy_string(walk, walk->scratch, sizeof(walk->scratch), address);

    if (size_bytes <= 0)
        walk->has_failed = 1;
    else if (size_bytes < HEAP_FILE_BYTES)
        heap_set_text(text, address, size_bytes - 1);
}

HEAP_INLINE __u64 heap_mix_text(struct heap_walk *walk, __u64 hash, const struct heap_text *text)
{
    __u64 size_bytes = text->size_bytes;

    if (!size_bytes)
        return hash;
    if (size_bytes > sizeof(walk->tail))
        size_bytes = sizeof(walk->tail);
    walk->tail[0] = walk->tail[1] = walk->tail[2] = walk->tail[3] = 0;
    walk->has_failed |=
        heap_copy(walk, walk->tail, size_bytes, text->address + text->size_bytes - size_bytes);
    hash = heap_mix(heap_mix(hash, text->size_bytes), walk->tail[0]);
    return heap_mix(heap_mix(heap_mix(hash, walk->tail[1]), walk->tail[2]), walk->tail[3]);
}

/* Memory is freed and used again, so an identity takes in the names too. Forks share theirs. */
HEAP_INLINE void heap_identify(struct heap_walk *walk)
{
    struct heap_code *code = &walk->code;
    __u64 hash = heap_mix(heap_mix(walk->start_stack, walk->frame.code), code->kind);

    hash = heap_mix(heap_mix(hash, code->first_line), code->texts[HEAP_TABLE].address);
    hash = heap_mix_text(walk, hash, &code->texts[HEAP_SCOPE]);
    hash = heap_mix_text(walk, hash, &code->texts[HEAP_NAME]);
    walk->frame.code = heap_mix_text(walk, hash, &code->texts[HEAP_FILE]) | 1ULL << 63;
}

HEAP_INLINE long heap_copy_text(struct heap_walk *walk, char *to, __u64 most_bytes,
                                enum heap_text_role role)
{
    const struct heap_text *text = &walk->code.texts[role];
    __u64 size_bytes = text->size_bytes, from = text->address;

    if (size_bytes > most_bytes) {
        from += role == HEAP_FILE ? size_bytes - most_bytes : 0;
        size_bytes = most_bytes;
    }
    return heap_copy(walk, to, size_bytes, from);
}

HEAP_INLINE void heap_fill_code_record(struct heap_walk *walk, struct heap_code_record *record)
{
    record->identity = walk->frame.code;
    record->code = walk->code;
    record->has_failed = walk->has_failed;
    record->has_failed |= heap_copy_text(walk, record->scope, HEAP_NAME_BYTES, HEAP_SCOPE);
    record->has_failed |= heap_copy_text(walk, record->name, HEAP_NAME_BYTES, HEAP_NAME);
    record->has_failed |= heap_copy_text(walk, record->file, HEAP_FILE_BYTES, HEAP_FILE);
    record->has_failed |= heap_copy_text(walk, record->table, HEAP_TABLE_BYTES, HEAP_TABLE);
}
