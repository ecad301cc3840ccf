/* How to get from one frame to its caller's: a short program for a stack machine. */
#pragma once

#include "symbols/arch.h"

#define RULE_MAX_OPS 128
#define STACK_PAGE_BYTES 4096

/* Besides the DW_OP_* codes of arithmetic, which mean what they do in DWARF. */
enum rule_code {
    RULE_PUSH_CONSTANT = 0x100, /* operand */
    RULE_PUSH_REGISTER,         /* the register, plus operand */
    RULE_PUSH_CFA,
    RULE_SET_CFA,      /* to the top of the stack, which it empties */
    RULE_SET_REGISTER, /* likewise */
    RULE_LOAD_SAVED,   /* the register was saved at the CFA plus operand */
};

struct rule_op {
    uint32_t code, number;
    int64_t operand;
};

enum rule_kind {
    RULE_UNKNOWN,
    RULE_CALL,
    RULE_INFERRED,     /* a call's, worked out from the instructions, so to be checked */
    RULE_SIGNAL,       /* the caller was interrupted, and may be on another stack */
    RULE_STACK_SWITCH, /* no program: only the frame pointer leads to the caller's stack */
    RULE_CALLBACK, /* the frame pointer leads to the C that called Go, and the program past it */
    RULE_OUTERMOST,
};

struct rule {
    uint32_t kind, op_count;
    struct rule_op ops[RULE_MAX_OPS]; /* a stored rule has only `op_count` of them */
};

struct registers {
    uint64_t values[REGISTER_COUNT];
};

struct stack_page {
    uint64_t address;
    uint8_t bytes[STACK_PAGE_BYTES];
};

/* The pages of a thread's stack that were present. */
struct stack_copy {
    const struct stack_page *pages;
    size_t page_count, last_used;
    bool has_short_words; /* of 4 bytes */
};

enum rule_outcome {
    RULE_DONE,
    RULE_NEEDS_MEMORY,
    RULE_IS_BAD,
};

bool stack_copy_read(struct stack_copy *stack, uint64_t address, uint64_t *value);

/* False if the rule is full. */
bool rule_add(struct rule *rule, uint32_t code, uint32_t number, int64_t operand);
/* Fills in `caller`. Registers that the rule does not name keep their values. */
enum rule_outcome rule_apply(const struct rule *rule, const struct arch *arch,
                             struct stack_copy *stack, const struct registers *callee,
                             struct registers *caller);
