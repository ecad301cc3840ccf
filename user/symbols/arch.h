/* What unwinding must know of a processor. Registers go by their DWARF numbers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REGISTER_RESULT 0
#define REGISTER_PC 32
#define REGISTER_COUNT 33

/* No call instruction is longer. */
#define ARCH_CALL_BYTES 8

struct arch {
    unsigned machine; /* EM_* */
    uint8_t word_bytes, register_count, sp, fp;
    /* A call leaves its return address in `link_register`, or else pushes this many bytes. */
    uint8_t link_register, call_pushes_bytes;
    bool frame_record_is_at_top; /* so that the frame pointer gives the caller's stack pointer */
    uint64_t code_address_mask;  /* clears the signature of a return address */

    /* The code to which a signal handler returns, and where each register then is, above sp. */
    const uint8_t *sigreturn_code;
    size_t sigreturn_bytes;
    uint16_t (*signal_context_offset)(unsigned number);

    /* How the C library makes these system calls, and the register with clone's new stack. */
    const uint8_t *clone_code, *clone3_code;
    size_t clone_bytes;
    uint8_t clone_stack;

    /* The code to which the function of a makecontext() returns. */
    const uint8_t *fiber_exit_code;
    size_t fiber_exit_bytes;
    /* Whether the last of these ARCH_CALL_BYTES are a call. */
    bool (*ends_in_call)(const uint8_t *code);

    /* The GOT slot through which the PLT stub at `address` jumps, or 0. */
    uint64_t (*plt_slot)(const uint8_t *stub, size_t size_bytes, uint64_t address);
};

extern const struct arch arch_x86_64, arch_i386, arch_arm64;

/* The processor of the 32-bit programs that can be unwound here, or NULL. */
#ifdef __aarch64__
#define ARCH_COMPAT NULL
#else
#define ARCH_COMPAT (&arch_i386)
#endif

#ifdef __aarch64__
#define ARCH_NATIVE (&arch_arm64)
#else
#define ARCH_NATIVE (&arch_x86_64)
#endif
