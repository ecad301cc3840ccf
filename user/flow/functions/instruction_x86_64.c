#include "flow/functions/instruction.h"

#ifdef __x86_64__

#include <capstone/capstone.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/user.h>

#include "core/log.h"

#define PREFIX_NOTRACK 0x3e
#define WORD(field) (offsetof(struct user_regs_struct, field) / sizeof(long))

const unsigned instruction_machine = EM_X86_64;

struct instruction_decoder {
    csh handle;
    cs_insn *scratch;
};

struct instruction_decoder *instruction_decoder_new(void)
{
    struct instruction_decoder *decoder = calloc(1, sizeof(*decoder));

    if (decoder && cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) == CS_ERR_OK) {
        cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
        decoder->scratch = cs_malloc(decoder->handle);
    }
    if (!decoder || !decoder->scratch) {
        instruction_decoder_free(decoder);
        log_error("cannot start the capstone disassembler");
        return NULL;
    }
    return decoder;
}

void instruction_decoder_free(struct instruction_decoder *decoder)
{
    if (decoder && decoder->scratch)
        cs_free(decoder->scratch, 1);
    if (decoder && decoder->handle)
        cs_close(&decoder->handle);
    free(decoder);
}

/*
 * The kernel refuses segment and lock prefixes and the instructions that trap. Some kernels take a
 * VEX or EVEX instruction for the jump or the nop that has its opcode, and skip it.
 */
static bool can_be_probed(const cs_insn *insn)
{
    static const uint8_t harmless[] = {0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3};
    static const uint8_t refused[] = {0x26, 0x2e, 0x36, 0x3e, 0xf0, 0xc4, 0xc5, 0x62,
                                      0x8e, 0xcc, 0xcd, 0xcf, 0xf1, 0xf4, 0xfa, 0xfb};
    size_t at = 0;

    while (at + 1 < insn->size && memchr(harmless, insn->bytes[at], sizeof(harmless)))
        at++;
    return !memchr(refused, insn->bytes[at], sizeof(refused)) && insn->id != X86_INS_UD2;
}

/* `code` is the low four bits of a conditional jump's opcode. */
static uint32_t condition_table(unsigned code)
{
    uint32_t table = 0;

    for (unsigned flags = 0; flags < 32; flags++) {
        bool carry = flags & 1, parity = flags & 2, zero = flags & 4, sign = flags & 8,
             overflow = flags & 16;
        bool holds[] = {overflow,
                        carry,
                        zero,
                        carry || zero,
                        sign,
                        parity,
                        sign != overflow,
                        zero || sign != overflow};

        table |= (uint32_t)(holds[code / 2] != (code & 1)) << flags;
    }
    return table;
}

static bool register_word(unsigned name, uint8_t *word)
{
    static const struct {
        unsigned name;
        uint8_t word;
    } words[] = {
        {X86_REG_INVALID, NO_REGISTER}, {X86_REG_RAX, WORD(rax)}, {X86_REG_RBX, WORD(rbx)},
        {X86_REG_RCX, WORD(rcx)},       {X86_REG_RDX, WORD(rdx)}, {X86_REG_RSI, WORD(rsi)},
        {X86_REG_RDI, WORD(rdi)},       {X86_REG_RBP, WORD(rbp)}, {X86_REG_RSP, WORD(rsp)},
        {X86_REG_R8, WORD(r8)},         {X86_REG_R9, WORD(r9)},   {X86_REG_R10, WORD(r10)},
        {X86_REG_R11, WORD(r11)},       {X86_REG_R12, WORD(r12)}, {X86_REG_R13, WORD(r13)},
        {X86_REG_R14, WORD(r14)},       {X86_REG_R15, WORD(r15)}, {X86_REG_RIP, WORD(rip)},
    };

    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (words[i].name == name) {
            *word = words[i].word;
            return true;
        }
    }
    return false;
}

static bool describe_computed(const cs_insn *insn, struct computed_jump *jump)
{
    const cs_x86_op *operand = &insn->detail->x86.operands[0];

    jump->index = NO_REGISTER;
    if (operand->type == X86_OP_REG)
        return register_word(operand->reg, &jump->base);
    jump->is_in_memory = true;
    jump->scale = (uint8_t)operand->mem.scale;
    /* At a probe rip is the instruction's own address, and not the next one's. */
    jump->displacement = operand->mem.disp + (operand->mem.base == X86_REG_RIP ? insn->size : 0);
    return operand->mem.segment == X86_REG_INVALID &&
           register_word(operand->mem.base, &jump->base) &&
           register_word(operand->mem.index, &jump->index);
}

static void describe_jump(const cs_insn *insn, struct instruction *instruction)
{
    const cs_x86 *detail = &insn->detail->x86;
    const uint8_t *opcode = detail->opcode;

    if (detail->operands[0].type != X86_OP_IMM) {
        /* Compilers put notrack only on the jump of a switch, which stays in the function. */
        if (insn->bytes[0] == PREFIX_NOTRACK)
            return;
        instruction->kind = INSTRUCTION_COMPUTED_JUMP;
        instruction->can_be_probed &= describe_computed(insn, &instruction->jump);
        return;
    }
    instruction->kind = INSTRUCTION_JUMP;
    instruction->destination = (uint64_t)detail->operands[0].imm;
    if ((opcode[0] & 0xf0) == 0x70)
        instruction->taken_when = condition_table(opcode[0] & 15);
    else if (opcode[0] == 0x0f && (opcode[1] & 0xf0) == 0x80)
        instruction->taken_when = condition_table(opcode[1] & 15);
    else if (insn->id != X86_INS_JMP)
        instruction->taken_when = 0;
}

bool instruction_decode(struct instruction_decoder *decoder, const uint8_t *code, size_t size_bytes,
                        uint64_t address, struct instruction *instruction)
{
    const cs_insn *insn = decoder->scratch;

    if (!cs_disasm_iter(decoder->handle, &code, &size_bytes, &address, decoder->scratch))
        return false;
    *instruction = (struct instruction){
        .size_bytes = insn->size, .can_be_probed = can_be_probed(insn), .taken_when = SITE_ALWAYS};
    if (insn->id == X86_INS_RET)
        instruction->kind = INSTRUCTION_RETURN;
    else if (cs_insn_group(decoder->handle, insn, CS_GRP_JUMP) && insn->detail->x86.op_count == 1)
        describe_jump(insn, instruction);
    return true;
}

#endif
