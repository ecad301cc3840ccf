#include "symbols/arch.h"

#include <elf.h>
#include <string.h>

/* mov $15, %rax; syscall */
static const uint8_t sigreturn_code[] = {0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05};
/* mov $56 or $435, %eax; syscall */
static const uint8_t clone_code[] = {0xb8, 0x38, 0x00, 0x00, 0x00, 0x0f, 0x05};
static const uint8_t clone3_code[] = {0xb8, 0xb3, 0x01, 0x00, 0x00, 0x0f, 0x05};

/* mov %rbx, %rsp; mov (%rsp), %rdi */
static const uint8_t fiber_exit_code[] = {0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24};

/* Of "call *operand", from its ModRM byte and the SIB byte after it. */
static unsigned indirect_call_bytes(uint8_t modrm, uint8_t sib)
{
    unsigned mode = modrm >> 6, has_sib = mode != 3 && (modrm & 7) == 4;
    bool is_absolute = !mode && ((has_sib ? sib : modrm) & 7) == 5;

    return 2 + has_sib + (mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0);
}

static bool ends_in_call(const uint8_t *code)
{
    const uint8_t *end = code + ARCH_CALL_BYTES;

    for (unsigned size = 2; size < ARCH_CALL_BYTES; size++) {
        const uint8_t *at = end - size;

        if (at[0] == 0xff && (at[1] & 0x38) == 0x10 &&
            indirect_call_bytes(at[1], size > 2 ? at[2] : 0) == size)
            return true;
    }
    return end[-5] == 0xe8;
}

static uint16_t signal_context_offset(unsigned number)
{
    /* struct sigcontext, 40 bytes into the ucontext: r8 to r15, di, si, bp, bx, dx, ax, cx, sp, ip.
     */
    static const uint8_t places[] = {13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7};

    return 40 + 8 * (number == REGISTER_PC ? 16 : places[number]);
}

/* [endbr64] [bnd] jmp *slot(%rip) */
static uint64_t plt_slot(const uint8_t *stub, size_t size_bytes, uint64_t address)
{
    size_t at = size_bytes >= 4 && !memcmp(stub, "\xf3\x0f\x1e\xfa", 4) ? 4 : 0;
    int32_t distance;

    if (at < size_bytes && stub[at] == 0xf2)
        at++;
    if (at + 6 > size_bytes || stub[at] != 0xff || stub[at + 1] != 0x25)
        return 0;
    memcpy(&distance, stub + at + 2, sizeof(distance));
    return address + at + 6 + (uint64_t)(int64_t)distance;
}

const struct arch arch_x86_64 = {
    .machine = EM_X86_64,
    .word_bytes = 8,
    .register_count = 16,
    .sp = 7,
    .fp = 6,
    .call_pushes_bytes = 8,
    .frame_record_is_at_top = true,
    .code_address_mask = UINT64_MAX,
    .sigreturn_code = sigreturn_code,
    .sigreturn_bytes = sizeof(sigreturn_code),
    .signal_context_offset = signal_context_offset,
    .clone_code = clone_code,
    .clone3_code = clone3_code,
    .clone_bytes = sizeof(clone_code),
    .clone_stack = 4,
    .fiber_exit_code = fiber_exit_code,
    .fiber_exit_bytes = sizeof(fiber_exit_code),
    .ends_in_call = ends_in_call,
    .plt_slot = plt_slot,
};

/* mov %ebx, %esp; cmpl $0, (%esp) */
static const uint8_t fiber_exit_code_i386[] = {0x89, 0xdc, 0x83, 0x3c, 0x24, 0x00};

static uint16_t signal_context_offset_i386(unsigned number)
{
    /* struct sigcontext: four segments, di, si, bp, sp, bx, dx, cx, ax, trap, error, ip. */
    return 4 * (number == REGISTER_PC ? 14 : 11 - number);
}

const struct arch arch_i386 = {
    .machine = EM_386,
    .word_bytes = 4,
    .register_count = 8,
    .sp = 4,
    .fp = 5,
    .call_pushes_bytes = 4,
    .frame_record_is_at_top = true,
    .code_address_mask = UINT32_MAX,
    .signal_context_offset = signal_context_offset_i386,
    .fiber_exit_code = fiber_exit_code_i386,
    .fiber_exit_bytes = sizeof(fiber_exit_code_i386),
    .ends_in_call = ends_in_call,
};
