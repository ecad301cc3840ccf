/*
 * Finds a thread-local pointer without its symbol, by trying the words in which one can lie: the
 * C library's block of pthread keys, and the start of each module's thread-local storage.
 */
#pragma once

#include "bpf/runtimes/walk.h"

#define LOCALS_BLOCK_WORDS 32
#define LOCALS_KEY_BLOCKS 8
#define LOCALS_VECTOR_WORDS 48
#define LOCALS_SLOTS ((LOCALS_KEY_BLOCKS + LOCALS_VECTOR_WORDS) * LOCALS_BLOCK_WORDS)

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define LOCALS_KEYS_OFFSET (-2048)
#define LOCALS_VECTOR_OFFSET 0
#else
#define LOCALS_KEYS_OFFSET 0
#define LOCALS_VECTOR_OFFSET 8
#endif

HEAP_INLINE __u64 locals_block(struct heap_walk *walk, __u64 block)
{
    if (block < LOCALS_KEY_BLOCKS)
        return walk->thread_pointer + LOCALS_KEYS_OFFSET + block * LOCALS_BLOCK_WORDS * 8;

    /* The vector of modules. glibc has two words for each and a count before it; musl, one. */
    __u64 vector = heap_u64(walk, walk->thread_pointer + LOCALS_VECTOR_OFFSET);
    __u64 index = block - LOCALS_KEY_BLOCKS;
    if (index > heap_u64(walk, vector) && index > 2 * heap_u64(walk, vector - 16))
        return 0;
    return heap_u64(walk, vector + index * 8);
}

/* The next word to try, or 0. The first comes from the slot that was right the last time. */
HEAP_INLINE __u64 locals_next(struct heap_walk *walk)
{
    __u64 *hint = heap_hint(walk, walk->start_stack);
    __u64 steps = walk->search_steps++;
    __u64 slot = steps ? steps - 1 : hint ? *hint : 0;

    if (steps > LOCALS_SLOTS) {
        walk->phase = HEAP_NO_THREAD;
        return 0;
    }
    walk->guess = slot;

    __u64 block = locals_block(walk, slot / LOCALS_BLOCK_WORDS);
    if (!heap_is_pointer(block)) {
        walk->search_steps += steps ? LOCALS_BLOCK_WORDS - 1 : 0;
        return 0;
    }

    __u64 word = heap_u64(walk, block + slot % LOCALS_BLOCK_WORDS * 8);
    return heap_is_pointer(word) ? word : 0;
}

/* The last word was the right one. */
HEAP_INLINE void locals_accept(struct heap_walk *walk)
{
    __u64 *hint = heap_hint(walk, walk->start_stack);

    if (hint)
        *hint = walk->guess;
    walk->phase = HEAP_WALKING;
}
