/* Walks a copy of a user stack. It needs no kernel and no live process. */
#pragma once

#include "symbols/object.h"
#include "symbols/rule.h"

/* Why a walk ended. */
enum unwind_end {
    UNWIND_WHOLE,
    UNWIND_NO_RULE,     /* code with neither unwind rules nor a frame pointer */
    UNWIND_NO_FILE,     /* the same, in a file that could not be read */
    UNWIND_JIT,         /* the same, in generated code */
    UNWIND_NO_MEMORY,   /* the rest of the stack is not in the copy */
    UNWIND_BAD_ADDRESS, /* a return address outside all code, or a frame that leads nowhere */
    UNWIND_TOO_DEEP,
    UNWIND_END_COUNT,
};

struct code {
    struct object *object; /* NULL if the code is generated, or its file unreadable */
    uint64_t address;      /* in the object */
    bool is_generated;
};

struct unwind_input {
    struct registers registers;
    struct stack_copy stack;
    /* False if no code is mapped at `pc`. */
    bool (*locate)(void *context, uint64_t pc, struct code *code);
    void *context;
};

/*
 * Fills `pcs`, innermost first, and returns how many. A caller's is moved back into its call
 * instruction, so that it lies in the right function.
 */
size_t unwind(struct unwind_input *input, uint64_t *pcs, size_t capacity, enum unwind_end *end);
