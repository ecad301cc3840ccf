/* Every instruction is one word, and a mask tells the few that matter, so no library is needed. */
#include "probes/instruction.h"

#ifdef __aarch64__

#include <elf.h>
#include <string.h>

const unsigned instruction_machine = EM_AARCH64;
const bool instruction_return_is_stepped = false;

uint8_t instruction_register_word(unsigned number)
{
    return number < 32 ? (uint8_t)number : NO_REGISTER;
}

struct instruction_decoder {
    char nothing;
};

struct instruction_decoder *instruction_decoder_new(void)
{
    static struct instruction_decoder decoder;

    return &decoder;
}

void instruction_decoder_free(struct instruction_decoder *decoder)
{
    (void)decoder;
}

static uint32_t condition_table(unsigned code)
{
    uint32_t table = 0;

    for (unsigned flags = 0; flags < 16; flags++) {
        bool overflow = flags & 1, carry = flags & 2, zero = flags & 4, negative = flags & 8;
        bool holds[] = {zero,
                        carry,
                        negative,
                        overflow,
                        carry && !zero,
                        negative == overflow,
                        negative == overflow && !zero,
                        true};

        table |= (uint32_t)(code == 15 || holds[code / 2] != (code & 1)) << flags;
    }
    return table;
}

static void set_jump(struct instruction *instruction, uint64_t address, uint32_t field,
                     unsigned bits)
{
    int64_t words = (int64_t)((uint64_t)field << (64 - bits)) >> (64 - bits);

    instruction->kind = INSTRUCTION_JUMP;
    instruction->is_emulated = true;
    instruction->is_conditional = bits < 26;
    instruction->destination = address + (uint64_t)words * 4;
}

/* The kernel cannot step over exclusive accesses, exceptions, or most system instructions. */
static bool can_be_probed(uint32_t word)
{
    bool is_hint = (word & 0xfffff01f) == 0xd503201f;

    return word >> 16 && (word & 0x3f800000) != 0x08000000 && (word & 0xff000000) != 0xd4000000 &&
           (is_hint || (word & 0xffe00000) != 0xd5000000);
}

bool instruction_decode(struct instruction_decoder *decoder, const uint8_t *code, size_t size_bytes,
                        uint64_t address, struct instruction *instruction)
{
    uint32_t word;

    (void)decoder;
    if (size_bytes < sizeof(word))
        return false;
    memcpy(&word, code, sizeof(word));
    *instruction = (struct instruction){.address = address,
                                        .size_bytes = sizeof(word),
                                        .can_be_probed = can_be_probed(word),
                                        .taken_when = SITE_ALWAYS};
    if ((word & 0xfffffc1f) == 0xd65f0000) { /* ret */
        instruction->is_emulated = true;
        instruction->kind = INSTRUCTION_RETURN;
    } else if ((word & 0xfffffc1f) == 0xd61f0000) { /* br */
        instruction->is_emulated = true;
        instruction->kind = INSTRUCTION_COMPUTED_JUMP;
        instruction->jump = (struct computed_jump){.base = word >> 5 & 31, .index = NO_REGISTER};
    } else if ((word & 0xfe3ff800) == 0xd61f0800) { /* retaa, braa and the like */
        instruction->kind = INSTRUCTION_RETURN;
        instruction->can_be_probed = false;
    } else if ((word & 0xfc000000) == 0x14000000) { /* b */
        set_jump(instruction, address, word, 26);
    } else if ((word & 0xff000010) == 0x54000000) { /* b.cond */
        set_jump(instruction, address, word >> 5, 19);
        instruction->taken_when = condition_table(word & 15);
    } else if ((word & 0x7c000000) == 0x34000000) { /* cbz, tbz: the flags do not decide these */
        set_jump(instruction, address, word >> 5, word & 0x02000000 ? 14 : 19);
        instruction->taken_when = 0;
    } else if (word == 0xd503201f || (word & 0xffe0001f) == 0xd4200000) { /* nop, brk */
        instruction->kind = INSTRUCTION_PADDING;
    } else {
        instruction->adds_registers = (word & 0xff000000) == 0x8b000000;
    }
    return true;
}

#endif
