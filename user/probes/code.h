/* The instructions of one function, and what its unwind rules say about its frame. */
#pragma once

#include "probes/instruction.h"
#include "symbols/object.h"

struct code_range {
    uint64_t address, size_bytes;
};

/* Start it as zeroes; the owner frees `instructions`. */
struct function_code {
    struct object *object;
    struct code_range parts[2];       /* the body, and its cold part if there is one */
    struct instruction *instructions; /* of the body, and then of the cold part */
    size_t count, capacity, body_count;
};

#define NOT_IN_CODE SIZE_MAX

/*
 * Replaces the contents. The cold part is looked for if `cold` is empty. Returns NULL, or the
 * reason why the boundaries of its instructions are not certain.
 */
const char *code_decode(struct function_code *code, struct instruction_decoder *decoder,
                        struct object *object, struct code_range body, struct code_range cold);
/* The index of the instruction that holds an address, or NOT_IN_CODE. */
size_t code_index_of(const struct function_code *code, uint64_t address);

/* The length of the name of the function that a cold part belongs to, or 0 for any other symbol. */
size_t cold_owner_length(const char *name);

enum frame_base {
    FRAME_BASE_UNKNOWN,
    FRAME_BASE_SP,
    FRAME_BASE_FP,
    FRAME_BASE_OTHER,
};

/* Before an instruction, the base plus `offset` is what the stack pointer was on entry. */
struct frame_state {
    enum frame_base base;
    int64_t offset;
};

struct frame_state frame_state_at(struct object *object, uint64_t address);
/* Whether the function certainly has something on the stack there, and so cannot be leaving. */
bool frame_is_live(struct object *object, uint64_t address);
