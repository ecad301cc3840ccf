/* x86-64 registers. */
#pragma once

#include "vmlinux/types.h"

struct pt_regs {
    unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax;
    unsigned long ip, cs, flags, sp, ss;
} KERNEL_TYPE;

struct thread_info {
    unsigned long flags;
    u32 status;
} KERNEL_TYPE;

struct thread_struct {
    unsigned long fsbase;
} KERNEL_TYPE;

#define TS_COMPAT 0x0002

static inline bool arch_in_compat_syscall(const struct thread_info *info)
{
    return info->status & TS_COMPAT;
}

static inline long arch_syscall_number(const struct pt_regs *regs)
{
    return (int)regs->orig_ax;
}

/* Valid on entry and on return. */
static inline __attribute__((always_inline)) void arch_syscall_args(const struct pt_regs *regs,
                                                                    bool is_compat, u64 *args)
{
    if (is_compat) {
        args[0] = (u32)regs->bx;
        args[1] = (u32)regs->cx;
        args[2] = (u32)regs->dx;
        args[3] = (u32)regs->si;
        args[4] = (u32)regs->di;
        args[5] = (u32)regs->bp;
        /* Keeps clang from merging the two branches' loads, which loses their relocations. */
        asm volatile("" ::: "memory");
    } else {
        args[0] = regs->di;
        args[1] = regs->si;
        args[2] = regs->dx;
        args[3] = regs->r10;
        args[4] = regs->r8;
        args[5] = regs->r9;
    }
}
