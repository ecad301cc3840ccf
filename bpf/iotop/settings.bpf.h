/* What all of iotop-bpf's own programs use: its globals, and the kinds of syscalls. */
#pragma once

#include "bpf/io/threads.bpf.h"
#include "bpf/iotop/iotop.h"

const volatile struct iotop_config config;
struct iotop_state state;

/* Keeps clang from working on a copy of `value` whose bounds the verifier does not know. */
#define OPAQUE(value) asm volatile("" : "+r"(value))

static __always_inline u32 kind_of(u64 number, bool is_compat)
{
    OPAQUE(number);
    if (number >= CALL_NUMBER_LIMIT)
        return CALL_NONE;
    return is_compat ? config.call_kinds[1][number] : config.call_kinds[0][number];
}

/*
 * A sync is timed from its first block request or its first sleep. A hook on syscall entry would
 * add only the CPU time before that, and make every other call half as dear again to trace.
 */
static __always_inline void time_any_sync(struct task_struct *task)
{
    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
    u32 kind = kind_of(arch_syscall_number(regs), arch_in_compat_syscall(&task->thread_info));

    /* A result of 0 means that the call is over, and the task on its way back. */
    if ((kind != CALL_SYNC_FILE && kind != CALL_SYNC) || !PT_REGS_RC_CORE(regs))
        return;

    struct io_thread *thread = io_thread_of(task);
    if (thread && !thread->syncs_since_ns)
        thread->syncs_since_ns = bpf_ktime_get_ns();
}
