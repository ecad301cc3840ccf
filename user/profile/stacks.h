/*
 * Names, frames and stacks, each stored once and known by a number counted from 1. A function that
 * returns a number gives 0 when memory is short. Pointers last until the store is freed.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum frame_kind {
    FRAME_USER,
    FRAME_KERNEL,  /* _[k] */
    FRAME_JIT,     /* _[j] */
    FRAME_INLINED, /* _[i] */
    FRAME_MARKER,  /* not code: [truncated], [throttled] */
};

struct frame {
    uint32_t name;   /* demangled, with no suffix; "[libfoo.so]" if only the object is known */
    uint32_t module; /* the object's path or "[kernel]"; 0 if there is none */
    uint32_t kind;
};

struct stacks;

struct stacks *stacks_new(void);
void stacks_free(struct stacks *stacks);

uint32_t stacks_add_name(struct stacks *stacks, const char *name);
uint32_t stacks_add_frame(struct stacks *stacks, const char *name, const char *module,
                          enum frame_kind kind);
/* `frames` go from the outermost to the innermost. */
uint32_t stacks_add_stack(struct stacks *stacks, const uint32_t *frames, size_t count);

/* Name 0 is the empty string. */
const char *stacks_name(const struct stacks *stacks, uint32_t name);
const struct frame *stacks_frame(const struct stacks *stacks, uint32_t frame);
const uint32_t *stacks_stack(const struct stacks *stacks, uint32_t stack, size_t *count);

size_t stacks_memory_bytes(const struct stacks *stacks);

/* What follows a frame's name in text: "_[k]", or "" for plain code and markers. */
const char *frame_suffix(enum frame_kind kind);
