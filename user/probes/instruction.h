/* As much of a machine instruction as placing probes needs. One file per machine. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/probes/probes.h"

enum instruction_kind {
    INSTRUCTION_OTHER,
    INSTRUCTION_PADDING, /* what compilers put between blocks */
    INSTRUCTION_RETURN,
    INSTRUCTION_JUMP,
    INSTRUCTION_COMPUTED_JUMP,
    INSTRUCTION_SWITCH, /* a computed jump that is marked as staying in its function */
    INSTRUCTION_CALL,
    INSTRUCTION_OPAQUE, /* a computed call, a syscall, a switch of stacks: anything may follow */
};

/* Memory that is read, written or pointed to, relative to one register. */
struct stack_use {
    int32_t offset;
    uint32_t size_bytes; /* 0 if there is none */
};

struct instruction {
    enum instruction_kind kind;
    unsigned size_bytes;
    uint64_t address, destination;
    bool can_be_probed;
    bool is_emulated;     /* the kernel need not single-step it */
    bool is_brief;        /* an entry probe may come after it */
    bool keeps_registers; /* it changes the flags at most */
    bool is_conditional;
    bool adds_registers;       /* as the code before the jump of a relative table does */
    bool jumps_through_slot;   /* through one pointer at a fixed place, as to a library */
    uint32_t taken_when;       /* as in struct probe_site; 0 if the flags do not say */
    struct computed_jump jump; /* all but `inside` */
    struct stack_use from_sp, from_fp;
    int32_t stores_at; /* a register is copied this far past where another points; or 0 */
    /* If it is plain, it changes no general register but sp and this word of struct pt_regs. */
    bool is_plain;
    uint8_t written_word, copied_word; /* the second is its source, if it is a whole register */
    bool has_source;
    struct result_source source; /* of all of the written word */
};

/* EM_X86_64 or the like: the only code that can be decoded. */
extern const unsigned instruction_machine;
/* Where the kernel emulates a return, a uretprobe saves nothing. */
extern const bool instruction_return_is_stepped;
/* The word of struct pt_regs that holds a register, by its DWARF number; or NO_REGISTER. */
uint8_t instruction_register_word(unsigned number);

struct instruction_decoder;

/* Says why on stderr if it returns NULL. */
struct instruction_decoder *instruction_decoder_new(void);
void instruction_decoder_free(struct instruction_decoder *decoder);
/* False if the bytes are no instruction that it knows. */
bool instruction_decode(struct instruction_decoder *decoder, const uint8_t *code, size_t size_bytes,
                        uint64_t address, struct instruction *instruction);
