/* User registers by their DWARF numbers, and where a thread keeps its own data. */
#pragma once

#include "bpf/stacks/stacks.h"
#include "bpf/core/core.bpf.h"

#ifdef __TARGET_ARCH_arm64

#define SELF_INTERRUPT_HOOK "tp_btf/ipi_entry"
#define USER_SP(regs) ((regs)->sp)
#define USER_FP(regs) ((regs)->regs[29])
#define USER_IS_32_BIT(regs) ((regs)->pstate & 0x10)
#define THREAD_POINTER(task) ((task)->thread.uw.tp_value)

static __always_inline void read_registers(struct pt_regs *regs, u64 *values)
{
    /* x0 to x30, sp and pc lie in that order. */
    bpf_probe_read_kernel(values, STACK_REGISTERS * sizeof(u64), regs->regs);
}

#else

#define SELF_INTERRUPT_HOOK "tp_btf/irq_work_entry"
#define USER_SP(regs) ((regs)->sp)
#define USER_FP(regs) ((regs)->bp)
/* The member `cs` is a union in some kernels, which CO-RE cannot match. It follows `ip` in all. */
#define USER_IS_32_BIT(regs) (code_segment(regs) == 0x23)
#define THREAD_POINTER(task) ((task)->thread.fsbase)

static __always_inline u16 code_segment(struct pt_regs *regs)
{
    u16 segment = 0;

    bpf_probe_read_kernel(&segment, sizeof(segment), &regs->ip + 1);
    return segment;
}

static __always_inline void read_registers(struct pt_regs *regs, u64 *values)
{
    values[0] = regs->ax;
    values[1] = regs->dx;
    values[2] = regs->cx;
    values[3] = regs->bx;
    values[4] = regs->si;
    values[5] = regs->di;
    values[6] = regs->bp;
    values[7] = regs->sp;
    values[8] = regs->r8;
    values[9] = regs->r9;
    values[10] = regs->r10;
    values[11] = regs->r11;
    values[12] = regs->r12;
    values[13] = regs->r13;
    values[14] = regs->r14;
    values[15] = regs->r15;
    values[STACK_REGISTERS - 1] = regs->ip;
}

#endif
