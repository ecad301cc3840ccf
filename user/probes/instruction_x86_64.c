#include "probes/instruction.h"

#ifdef __x86_64__

#include <capstone/capstone.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/user.h>

#include "core/log.h"

#define PREFIX_NOTRACK 0x3e
#define OPCODE_PUSH 0x50
#define OPCODE_NOP 0x90
#define WORD(field) (offsetof(struct user_regs_struct, field) / sizeof(long))

const unsigned instruction_machine = EM_X86_64;
const bool instruction_return_is_stepped = true;

uint8_t instruction_register_word(unsigned number)
{
    static const uint8_t words[] = {WORD(rax), WORD(rdx), WORD(rcx), WORD(rbx), WORD(rsi),
                                    WORD(rdi), WORD(rbp), WORD(rsp), WORD(r8),  WORD(r9),
                                    WORD(r10), WORD(r11), WORD(r12), WORD(r13), WORD(r14),
                                    WORD(r15), WORD(rip)};

    return number < ARRAY_LEN(words) ? words[number] : NO_REGISTER;
}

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
        /* Compilers put notrack only on the jump of a switch. */
        instruction->kind =
            insn->bytes[0] == PREFIX_NOTRACK ? INSTRUCTION_SWITCH : INSTRUCTION_COMPUTED_JUMP;
        instruction->jumps_through_slot =
            detail->operands[0].type == X86_OP_MEM && detail->operands[0].mem.base == X86_REG_RIP;
        instruction->can_be_probed &= describe_computed(insn, &instruction->jump);
        return;
    }
    instruction->kind = INSTRUCTION_JUMP;
    instruction->destination = (uint64_t)detail->operands[0].imm;
    instruction->is_conditional = insn->id != X86_INS_JMP;
    if ((opcode[0] & 0xf0) == 0x70)
        instruction->taken_when = condition_table(opcode[0] & 15);
    else if (opcode[0] == 0x0f && (opcode[1] & 0xf0) == 0x80)
        instruction->taken_when = condition_table(opcode[1] & 15);
    else if (insn->id != X86_INS_JMP)
        instruction->taken_when = 0;
    instruction->is_emulated = instruction->taken_when != 0;
}

static bool is_register(const cs_x86_op *operand, unsigned name)
{
    return operand->type == X86_OP_REG && operand->reg == name;
}

/* False if it does to the stack pointer what a compiler would not. */
static bool describe_stack_use(const cs_insn *insn, struct instruction *instruction)
{
    const cs_x86_op *operands = insn->detail->x86.operands;
    const struct stack_use word = {0, sizeof(uint64_t)};
    bool is_step =
        (insn->id == X86_INS_ADD || insn->id == X86_INS_SUB || insn->id == X86_INS_AND) &&
        operands[1].type == X86_OP_IMM;

    if (insn->id == X86_INS_POP)
        instruction->from_sp = word;
    for (unsigned i = 0; i < insn->detail->x86.op_count; i++) {
        const cs_x86_op *operand = &operands[i];

        if (operand->type == X86_OP_MEM) {
            struct stack_use use = {(int32_t)operand->mem.disp, operand->size ? operand->size : 8};

            if (operand->mem.base == X86_REG_RSP)
                instruction->from_sp = use;
            else if (operand->mem.base == X86_REG_RBP)
                instruction->from_fp = use;
        } else if (is_register(operand, X86_REG_RBP) && (i || insn->id == X86_INS_PUSH)) {
            instruction->from_fp = word;
        } else if (is_register(operand, X86_REG_RSP) && !is_step) {
            if (insn->id != X86_INS_MOV || !i || operands[0].type != X86_OP_REG)
                return false;
            instruction->from_sp = word;
        }
    }
    return true;
}

/* The word that holds a general register of any width, or NO_REGISTER. */
static uint8_t containing_word(unsigned name)
{
#define OLD(x)                                                                                     \
    {                                                                                              \
        X86_REG_R##x##X, X86_REG_E##x##X, X86_REG_##x##X, X86_REG_##x##L, X86_REG_##x##H           \
    }
#define POINTER(x)                                                                                 \
    {                                                                                              \
        X86_REG_R##x, X86_REG_E##x, X86_REG_##x, X86_REG_##x##L                                    \
    }
#define NEW(n)                                                                                     \
    {                                                                                              \
        X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B                            \
    }
    static const uint16_t widths[][5] = {
        OLD(A), OLD(D), OLD(C),  OLD(B),  POINTER(SI), POINTER(DI), POINTER(BP), POINTER(SP),
        NEW(8), NEW(9), NEW(10), NEW(11), NEW(12),     NEW(13),     NEW(14),     NEW(15)};

    for (unsigned number = 0; number < ARRAY_LEN(widths); number++)
        for (size_t i = 0; i < ARRAY_LEN(widths[0]); i++)
            if (widths[number][i] == name)
                return instruction_register_word(number);
    return NO_REGISTER;
}

static bool describe_source(const cs_insn *insn, struct result_source *source)
{
    const cs_x86_op *to = &insn->detail->x86.operands[0], *from = to + 1;

    *source = (struct result_source){.word = NO_REGISTER, .is_narrow = to->size == 4};
    if (to->type != X86_OP_REG || to->size < 4)
        return false;
    if (insn->id == X86_INS_XOR)
        return is_register(from, to->reg);
    if (insn->id == X86_INS_MOV && from->type == X86_OP_IMM) {
        source->constant = (int32_t)from->imm;
        return source->is_narrow || source->constant == from->imm;
    }
    if (insn->id == X86_INS_MOV && from->type == X86_OP_REG && from->reg != X86_REG_RSP &&
        from->reg != X86_REG_ESP)
        source->word = containing_word(from->reg);
    return source->word != NO_REGISTER;
}

/* Capstone's own lists of written registers have gaps. */
static void describe_writes(const cs_insn *insn, struct instruction *instruction)
{
    static const uint16_t first_only[] = {
        X86_INS_MOV,  X86_INS_MOVABS, X86_INS_MOVZX,  X86_INS_MOVSXD, X86_INS_LEA, X86_INS_POP,
        X86_INS_ADD,  X86_INS_SUB,    X86_INS_AND,    X86_INS_OR,     X86_INS_XOR, X86_INS_SHL,
        X86_INS_SHR,  X86_INS_SAR,    X86_INS_INC,    X86_INS_DEC,    X86_INS_NEG, X86_INS_NOT,
        X86_INS_MOVQ, X86_INS_MOVAPS, X86_INS_MOVUPS, X86_INS_PXOR};
    const cs_x86_op *operands = insn->detail->x86.operands;

    instruction->written_word = instruction->copied_word = NO_REGISTER;
    instruction->is_plain = instruction->keeps_registers || insn->id == X86_INS_LEAVE;
    if (insn->id == X86_INS_LEAVE)
        instruction->written_word = WORD(rbp);
    for (size_t i = 0; i < ARRAY_LEN(first_only); i++) {
        instruction->is_plain |= insn->id == first_only[i];
        if (insn->id == first_only[i] && operands[0].type == X86_OP_REG)
            instruction->written_word = containing_word(operands[0].reg);
    }
    instruction->has_source = describe_source(insn, &instruction->source);
    if (insn->id == X86_INS_MOV && operands[1].type == X86_OP_REG && operands[1].size == 8)
        instruction->copied_word = containing_word(operands[1].reg);
}

static void describe_other(csh handle, const cs_insn *insn, struct instruction *instruction)
{
    const cs_x86 *detail = &insn->detail->x86;
    bool is_direct = detail->operands[0].type == X86_OP_IMM;

    if (insn->id == X86_INS_CALL && is_direct) {
        instruction->kind = INSTRUCTION_CALL;
        instruction->destination = (uint64_t)detail->operands[0].imm;
        instruction->is_emulated = true;
    } else if (insn->id == X86_INS_NOP || insn->id == X86_INS_INT3 || insn->id == X86_INS_UD2) {
        instruction->kind = INSTRUCTION_PADDING;
        instruction->is_emulated = insn->bytes[0] == OPCODE_NOP;
        instruction->is_brief = instruction->keeps_registers = insn->id == X86_INS_NOP;
    } else if (cs_insn_group(handle, insn, CS_GRP_CALL) ||
               cs_insn_group(handle, insn, CS_GRP_INT) || cs_insn_group(handle, insn, CS_GRP_RET) ||
               insn->id == X86_INS_SYSCALL || !describe_stack_use(insn, instruction)) {
        instruction->kind = INSTRUCTION_OPAQUE;
    } else {
        instruction->is_emulated = insn->id == X86_INS_PUSH && insn->size <= 2 &&
                                   (detail->opcode[0] & 0xf8) == OPCODE_PUSH && !detail->prefix[2];
        instruction->keeps_registers =
            insn->id == X86_INS_ENDBR64 || insn->id == X86_INS_CMP || insn->id == X86_INS_TEST;
        /* The first prefix is rep or lock. */
        instruction->is_brief = instruction->keeps_registers || !detail->prefix[0];
        instruction->adds_registers =
            insn->id == X86_INS_ADD && detail->operands[1].type == X86_OP_REG;
        if (insn->id == X86_INS_MOV && detail->operands[0].type == X86_OP_MEM &&
            detail->operands[1].type == X86_OP_REG && detail->operands[0].mem.base != X86_REG_RSP)
            instruction->stores_at = (int32_t)detail->operands[0].mem.disp;
    }
}

bool instruction_decode(struct instruction_decoder *decoder, const uint8_t *code, size_t size_bytes,
                        uint64_t address, struct instruction *instruction)
{
    const cs_insn *insn = decoder->scratch;

    if (!cs_disasm_iter(decoder->handle, &code, &size_bytes, &address, decoder->scratch))
        return false;
    *instruction = (struct instruction){.address = insn->address,
                                        .size_bytes = insn->size,
                                        .can_be_probed = can_be_probed(insn),
                                        .taken_when = SITE_ALWAYS};
    if (insn->id == X86_INS_RET) {
        instruction->kind = INSTRUCTION_RETURN;
        /* One that pops arguments too leaves the stack where a uretprobe does not expect it. */
        instruction->from_sp.size_bytes = insn->detail->x86.op_count ? sizeof(uint64_t) : 0;
    } else if (cs_insn_group(decoder->handle, insn, CS_GRP_JUMP) &&
               insn->detail->x86.op_count == 1) {
        describe_jump(insn, instruction);
    } else {
        describe_other(decoder->handle, insn, instruction);
        describe_writes(insn, instruction);
    }
    return true;
}

#endif
