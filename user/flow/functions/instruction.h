/* As much of a machine instruction as finding a function's exits needs. One file per machine. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/flow/flow.h"

enum instruction_kind {
    INSTRUCTION_OTHER,
    INSTRUCTION_RETURN,
    INSTRUCTION_JUMP,
    INSTRUCTION_COMPUTED_JUMP,
};

struct instruction {
    enum instruction_kind kind;
    unsigned size_bytes;
    bool can_be_probed;
    uint64_t destination;
    uint32_t taken_when;       /* as in struct probe_site; 0 if the flags do not say */
    struct computed_jump jump; /* all but `inside` */
};

/* EM_X86_64 or the like: the only code that can be decoded. */
extern const unsigned instruction_machine;

struct instruction_decoder;

/* Says why on stderr if it returns NULL. */
struct instruction_decoder *instruction_decoder_new(void);
void instruction_decoder_free(struct instruction_decoder *decoder);
/* False if the bytes are no instruction that it knows. */
bool instruction_decode(struct instruction_decoder *decoder, const uint8_t *code, size_t size_bytes,
                        uint64_t address, struct instruction *instruction);
