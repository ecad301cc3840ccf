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

struct classic_enter {
    u64 common;
    long number;
};

struct classic_exit {
    u64 common;
    long number, result;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): one argument is a type */
#define SYSCALL_HOOK(event, context_type, field, handler)                                          \
    SEC("tp_btf/" #event)                                                                          \
    int BPF_PROG(event##_btf, struct pt_regs *regs, long value)                                    \
    {                                                                                              \
        struct task_struct *task = current_target();                                               \
        if (task)                                                                                  \
            handler(task, regs, value);                                                            \
        return 0;                                                                                  \
    }                                                                                              \
    SEC("tracepoint")                                                                              \
    int event##_classic(context_type *ctx)                                                         \
    {                                                                                              \
        struct task_struct *task = current_target();                                               \
        if (task)                                                                                  \
            handler(task, (struct pt_regs *)bpf_task_pt_regs(task), ctx->field);                   \
        return 1;                                                                                  \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

#define SYSCALL_ENTER_HOOK(handler) SYSCALL_HOOK(sys_enter, struct classic_enter, number, handler)
#define SYSCALL_EXIT_HOOK(handler) SYSCALL_HOOK(sys_exit, struct classic_exit, result, handler)
