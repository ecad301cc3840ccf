#include "symbols/arch.h"

#include <elf.h>
#include <string.h>

/* mov x8, #139; svc #0 */
static const uint8_t sigreturn_code[] = {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4};
/* mov x8, #220 or #435; svc #0 */
static const uint8_t clone_code[] = {0x88, 0x1b, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4};
static const uint8_t clone3_code[] = {0x68, 0x36, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4};

/* mov x0, x19; and then a cbnz */
static const uint8_t fiber_exit_code[] = {0xe0, 0x03, 0x13, 0xaa};

/* bl, or blr with or without authentication */
static bool ends_in_call(const uint8_t *code)
{
    uint32_t word;

    memcpy(&word, code + ARCH_CALL_BYTES - sizeof(word), sizeof(word));
    return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000;
}

/* A siginfo, the start of a ucontext and the fault's address; then x0 to x30, sp and pc. */
static uint16_t signal_context_offset(unsigned number)
{
    return (uint16_t)(128 + 176 + 8 + 8 * number);
}

/* adrp x16, page; ldr x17, [x16, offset] */
static uint64_t plt_slot(const uint8_t *stub, size_t size_bytes, uint64_t address)
{
    uint32_t words[2];

    if (size_bytes < sizeof(words))
        return 0;
    memcpy(words, stub, sizeof(words));
    if ((words[0] & 0x9f00001f) != 0x90000010 || (words[1] & 0xffc003ff) != 0xf9400211)
        return 0;

    uint64_t pages = (words[0] >> 5 & 0x7ffff) << 2 | (words[0] >> 29 & 3);
    pages = (pages ^ 0x100000) - 0x100000;
    return (address & ~UINT64_C(0xfff)) + (pages << 12) + (uint64_t)(words[1] >> 10 & 0xfff) * 8;
}

const struct arch arch_arm64 = {
    .machine = EM_AARCH64,
    .word_bytes = 8,
    .register_count = 32,
    .sp = 31,
    .fp = 29,
    .link_register = 30,
    .code_address_mask = (UINT64_C(1) << 48) - 1,
    .sigreturn_code = sigreturn_code,
    .sigreturn_bytes = sizeof(sigreturn_code),
    .signal_context_offset = signal_context_offset,
    .clone_code = clone_code,
    .clone3_code = clone3_code,
    .clone_bytes = sizeof(clone_code),
    .clone_stack = 1,
    .fiber_exit_code = fiber_exit_code,
    .fiber_exit_bytes = sizeof(fiber_exit_code),
    .ends_in_call = ends_in_call,
    .plt_slot = plt_slot,
};
