/* The registers of user code, on each architecture. */
#pragma once

#include "bpf/core/core.bpf.h"

#ifdef __TARGET_ARCH_arm64

#define ARCH_PUSHES_RETURN_ADDRESS false
#define ARCH_IP(regs) ((regs)->pc)
#define ARCH_FIRST_ARGUMENT(regs_) ((regs_)->regs[0])
#define ARCH_RESULT(regs_) ((regs_)->regs[0])

/* The address of the running goroutine, if this is a Go thread. */
static __always_inline u64 arch_goroutine(struct task_struct *task, struct pt_regs *regs)
{
    return BPF_CORE_READ(regs, regs[28]);
}

/* NZCV. */
static __always_inline u32 arch_condition_flags(struct pt_regs *regs)
{
    return regs->pstate >> 28 & 15;
}

#else

#define ARCH_PUSHES_RETURN_ADDRESS true
#define ARCH_IP(regs) ((regs)->ip)
#define ARCH_FIRST_ARGUMENT(regs) ((regs)->di)
#define ARCH_RESULT(regs) ((regs)->ax)

static __always_inline u64 arch_goroutine(struct task_struct *task, struct pt_regs *regs)
{
    u64 goroutine = 0;

    bpf_probe_read_user(&goroutine, sizeof(goroutine), (void *)task->thread.fsbase - 8);
    return goroutine;
}

/* From the lowest bit: carry, parity, zero, sign, overflow. */
static __always_inline u32 arch_condition_flags(struct pt_regs *regs)
{
    u32 flags = regs->flags;

    return (flags & 1) | (flags >> 1 & 2) | (flags >> 4 & 12) | (flags >> 7 & 16);
}

#endif

static __always_inline u64 read_user_u64(u64 address)
{
    u64 value = 0;

    bpf_probe_read_user(&value, sizeof(value), (void *)address);
    return value;
}
