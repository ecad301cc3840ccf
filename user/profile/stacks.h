/*
 * Names, frames and stacks, each stored once and known by a number counted from 1. A function that
 * returns a number gives 0 when memory is short. Pointers last until the store is freed.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Recordings store these numbers. */
enum frame_kind {
    FRAME_USER,    /* native code */
    FRAME_KERNEL,  /* _[k] */
    FRAME_JIT,     /* _[j]: Java, interpreted or compiled, and generated code of no known runtime */
    FRAME_INLINED, /* _[i]: native, unless it has a runtime */
    FRAME_MARKER,  /* not code: [truncated], [throttled] */
    FRAME_SCRIPT,  /* Python, JavaScript and the like */
    FRAME_KIND_COUNT,
};

/* All but `kind`, `line` and `address` are names, and 0 where there is nothing to say. */
struct frame {
    /*
     * As it is printed, but for the suffix of its kind: "parse_row", "parse_row (db.c:120)",
     * "Cart.total (shop.py)", "[libfoo.so+0x4a2b0]".
     */
    uint32_t name;
    uint32_t module; /* the object's path, "[kernel]" or "[jit]" */
    uint32_t kind;
    uint32_t runtime;  /* "python", "hotspot": the name of its folder in user/runtimes */
    uint32_t build_id; /* the object's, in lower-case hexadecimal */
    uint32_t file;     /* the source file's path; of a script always, otherwise with --lines */
    uint32_t line;     /* with --lines */
    uint32_t function; /* the name alone: "parse_row", "Cart.total" */
    /* Of code with no symbol, the start of its function in the object, as nm would print it. */
    uint64_t address;
};

/* A frame in no store. NULL and "" are alike. */
struct frame_text {
    const char *function, *module, *runtime, *build_id, *file;
    enum frame_kind kind;
    uint32_t line;
    uint64_t address;
};

struct stacks;

struct stacks *stacks_new(void);
void stacks_free(struct stacks *stacks);

uint32_t stacks_add_name(struct stacks *stacks, const char *name);
uint32_t stacks_add_frame(struct stacks *stacks, const char *name, const char *module,
                          enum frame_kind kind);
/* Makes the frame's `name` from its function, its file's last part and its line. */
uint32_t stacks_add_frame_text(struct stacks *stacks, const struct frame_text *text);
/* `frames` go from the outermost to the innermost. */
uint32_t stacks_add_stack(struct stacks *stacks, const uint32_t *frames, size_t count);

/* Name 0 is the empty string. */
const char *stacks_name(const struct stacks *stacks, uint32_t name);
const struct frame *stacks_frame(const struct stacks *stacks, uint32_t frame);
/* What stacks_add_frame_text() needs to make the same frame in another store. No NULLs. */
struct frame_text stacks_frame_text(const struct stacks *stacks, uint32_t frame);
const uint32_t *stacks_stack(const struct stacks *stacks, uint32_t stack, size_t *count);

size_t stacks_memory_bytes(const struct stacks *stacks);

/* What follows a frame's name in text: "_[k]", or "" for plain code and markers. */
const char *frame_suffix(enum frame_kind kind);
