/*
 * Puts a script's frames into a native stack. They come in runs: each ends with an entry, the frame
 * that native code called the interpreter's loop for, and takes the place of that loop's frame.
 */
#pragma once

#include "runtimes/heap/language.h"

struct woven_frame {
    const char *function, *file; /* the function is NULL if the frame is only a mark */
    uint32_t line;
    bool is_entry;
    uint64_t stack_address; /* of an entry, if known: lies in the native frame that runs it */
};

struct weave_input {
    const struct heap_language *language;
    const struct object *object;
    const struct heap_loops *loops;
    const struct woven_frame *frames; /* innermost first */
    size_t count;                     /* at most HEAP_MAX_FRAMES */
    const char *truncation;           /* NULL if the outermost frame is among them */
};

struct weaver;

struct weaver *weaver_new(void);
void weaver_free(struct weaver *weaver);

/* Where the loop lies may be known only after a first walk. The input needs no frames. */
bool weave_may_have_loop(const struct weave_input *input, const struct runtime_stack *stack);
/* The interpreter's frame that calls the native function at an address, or NULL. */
struct runtime_frame *weave_find_caller(const struct weave_input *input,
                                        struct runtime_stack *stack, uint64_t function);
struct runtime_frame weave_script_frame(const struct weave_input *input,
                                        const struct woven_frame *from);
void weave(struct weaver *weaver, const struct weave_input *input, struct runtime_stack *stack);
