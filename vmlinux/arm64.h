/* arm64 registers. */
#pragma once

#include "vmlinux/types.h"

struct user_pt_regs {
    u64 regs[31];
    u64 sp, pc, pstate;
};

struct pt_regs {
    u64 regs[31];
    u64 sp, pc, pstate;
    u64 orig_x0;
    s32 syscallno;
} KERNEL_TYPE;

struct thread_info {
    unsigned long flags;
} KERNEL_TYPE;

struct thread_struct {
    struct {
        unsigned long tp_value;
    } KERNEL_TYPE uw;
} KERNEL_TYPE;

#define TIF_32BIT 22

static inline bool arch_in_compat_syscall(const struct thread_info *info)
{
    return info->flags & (1UL << TIF_32BIT);
}

static inline long arch_syscall_number(const struct pt_regs *regs)
{
    return regs->syscallno;
}

/* Valid on entry and on return. */
static inline __attribute__((always_inline)) void arch_syscall_args(const struct pt_regs *regs,
                                                                    bool is_compat, u64 *args)
{
    u64 mask = is_compat ? 0xffffffffULL : ~0ULL;

    args[0] = regs->orig_x0 & mask;
    args[1] = regs->regs[1] & mask;
    args[2] = regs->regs[2] & mask;
    args[3] = regs->regs[3] & mask;
    args[4] = regs->regs[4] & mask;
    args[5] = regs->regs[5] & mask;
}
