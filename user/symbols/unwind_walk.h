/* The state of a walk up a stack, for whatever can step over a kind of frame. See unwind.h. */
#pragma once

#include "bpf/core/uprobes.h"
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
    bool is_32_bit; /* the registers are numbered as for a 64-bit program all the same */
    struct unwind_probes probes;
};

/*
 * A walk, a frame at a time, so that a language runtime can step over frames of its own:
 *     for (unwind_begin(&walk, &input); unwind_locate(&walk);)
 *         unwind_step(&walk);
 */
struct unwind_walk {
    struct unwind_input *input;
    const struct arch *arch;

    /* The frame that unwind_locate() found. A caller's pc lies in its call instruction. */
    uint64_t pc, sp;
    struct code code;

    /* That frame's registers, and after a step its caller's. */
    struct registers now, caller;
    bool was_interrupted; /* the pc is the next instruction to run, and not a return address */
    bool sp_is_a_guess;   /* it is only known not to lie above the true one */
    bool is_in_probe;     /* the thread was running a uprobe, and not the program */
    bool has_ended;
    enum unwind_end end;
};

/* For a runtime, in place of unwind_step(). `pc` is a return address. */
void unwind_move(struct unwind_walk *walk, uint64_t pc, uint64_t sp, uint64_t fp);
void unwind_finish(struct unwind_walk *walk, enum unwind_end end);
/* Whether `pc` follows a call instruction in a file. */
bool unwind_is_return_address(const struct unwind_walk *walk, uint64_t pc);
/* The same, of the last byte of what would be the call. */
bool unwind_follows_call(const struct unwind_walk *walk, const struct code *call_end);
