/* Finds the stacks of a Go thread. One sample's frames may lie on all three. */
#pragma once

#include "bpf/core/arch.bpf.h"

/* In the runtime's `g` and `m`. Each begins with what else we need: its stack, and its g0. */
#define GO_G_M 48
#define GO_G_SAVED_SP 56
#define GO_M_GOROUTINE 192
#define GO_M_GOROUTINE_NEWER 184

#define GO_SYSTEM_FRAMES 48

struct stack_bounds {
    u64 low, high;
};

struct go_stacks {
    struct stack_bounds goroutine; /* empty while the thread has none */
    struct stack_bounds system;    /* for the runtime, C code and the vDSO */
    struct stack_bounds signal;
    u64 saved_sp; /* where the goroutine last called the runtime or C code */
};

static __always_inline bool stack_holds(struct stack_bounds stack, u64 address)
{
    return address - stack.low < stack.high - stack.low;
}

/* Returns false unless `g` belongs to Go. Leaves `signal` alone. */
static __always_inline bool go_read_stacks(u64 g, struct go_stacks *stacks)
{
    u64 m = read_user_u64(g + GO_G_M), g0 = read_user_u64(m);

    if (!m || read_user_u64(g0 + GO_G_M) != m)
        return false;

    u64 goroutine = read_user_u64(m + GO_M_GOROUTINE);
    if (read_user_u64(goroutine + GO_G_M) != m)
        goroutine = read_user_u64(m + GO_M_GOROUTINE_NEWER);
    if (read_user_u64(goroutine + GO_G_M) != m)
        goroutine = g == g0 ? 0 : g;
    bpf_probe_read_user(&stacks->goroutine, sizeof(stacks->goroutine), (void *)goroutine);
    bpf_probe_read_user(&stacks->system, sizeof(stacks->system), (void *)g0);
    stacks->saved_sp = read_user_u64(goroutine + GO_G_SAVED_SP);
    return true;
}

/* Follows frame pointers until they leave the stack. Not inlined, so that it is verified once. */
__noinline u64 go_frame_beyond(u64 fp, u64 low, u64 high)
{
    for (int i = 0; i < GO_SYSTEM_FRAMES && fp - low < high - low; i++)
        fp = read_user_u64(fp);
    return fp;
}
