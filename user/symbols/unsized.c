#include "symbols/unsized.h"

#ifdef __x86_64__

#include <capstone/capstone.h>

#include "core/util.h"

#define MAX_FUNCTION_BYTES (16 * KIB)

static uint64_t follow(csh handle, cs_insn *insn, const uint8_t *code, size_t size_bytes)
{
    uint64_t address = 0, furthest = 0, limit = size_bytes;

    while (cs_disasm_iter(handle, &code, &size_bytes, &address, insn)) {
        const cs_x86_op *operand = &insn->detail->x86.operands[0];

        /* A plain jump ahead may be a tail call, to a function that has no symbol either. */
        if (cs_insn_group(handle, insn, CS_GRP_JUMP) && operand->type == X86_OP_IMM &&
            (uint64_t)operand->imm < limit && (insn->id != X86_INS_JMP || address <= furthest))
            furthest = max_u64(furthest, (uint64_t)operand->imm);
        if ((insn->id == X86_INS_RET || insn->id == X86_INS_JMP || insn->id == X86_INS_HLT ||
             insn->id == X86_INS_UD2 || insn->id == X86_INS_NOP || insn->id == X86_INS_INT3) &&
            address > furthest)
            return address;
    }
    return size_bytes ? 0 : limit;
}

uint64_t unsized_function_bytes(const struct image *image, struct bytes code)
{
    uint64_t size_bytes = 0;
    csh handle;

    if (image->header.e_machine != EM_X86_64 || cs_open(CS_ARCH_X86, CS_MODE_64, &handle))
        return 0;
    cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);

    cs_insn *insn = cs_malloc(handle);
    if (insn) {
        size_bytes = follow(handle, insn, code.data, min_u64(code.size_bytes, MAX_FUNCTION_BYTES));
        cs_free(insn, 1);
    }
    cs_close(&handle);
    return size_bytes;
}

#else

uint64_t unsized_function_bytes(const struct image *image, struct bytes code)
{
    (void)image;
    (void)code;
    return 0;
}

#endif
