/*
 * Hooks on the syscalls of targets, in the two kinds that user/core/syscall_hooks.c chooses from.
 *
 *     SYSCALL_ENTER_HOOK(f)    void f(struct task_struct *task, struct pt_regs *regs, long number)
 *     SYSCALL_EXIT_HOOK(f)     void f(struct task_struct *task, struct pt_regs *regs, long result)
 *
 * A classic program returns 1, or it would hide the event from a perf that runs beside us.
 */
#pragma once

#include "bpf/core/target.bpf.h"

/* The header before these fields is longer on RHEL 9.3 and later, and on real-time kernels. */
struct trace_event_raw_sys_enter {
    long id;
} KERNEL_TYPE;

struct trace_event_raw_sys_exit {
    long ret;
} KERNEL_TYPE;

#define SYSCALL_HOOK(prefix, event, field, handler)                                                \
    SEC("tp_btf/" #event)                                                                          \
    int BPF_PROG(prefix##event##_btf, struct pt_regs *regs, long value)                            \
    {                                                                                              \
        struct task_struct *task = current_target();                                               \
        if (task)                                                                                  \
            handler(task, regs, value);                                                            \
        return 0;                                                                                  \
    }                                                                                              \
    SEC("tracepoint")                                                                              \
    int prefix##event##_classic(struct trace_event_raw_##event *ctx)                               \
    {                                                                                              \
        struct task_struct *task = current_target();                                               \
        if (task)                                                                                  \
            handler(task, (struct pt_regs *)bpf_task_pt_regs(task), ctx->field);                   \
        return 1;                                                                                  \
    }

#define SYSCALL_ENTER_HOOK(handler) SYSCALL_HOOK(, sys_enter, id, handler)
#define SYSCALL_EXIT_HOOK(handler) SYSCALL_HOOK(, sys_exit, ret, handler)
/* A further pair in one object, for syscall_hooks_choose_named(). */
#define SYSCALL_HOOKS_NAMED(prefix, on_enter, on_exit)                                             \
    SYSCALL_HOOK(prefix##_, sys_exit, ret, on_exit) SYSCALL_HOOK(prefix##_, sys_enter, id, on_enter)
