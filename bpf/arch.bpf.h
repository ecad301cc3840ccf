/* What Go keeps where, on each architecture. */
#pragma once

#include "bpf/core.bpf.h"

/* The address of the running goroutine, if this is a Go thread. */
static __always_inline u64 arch_goroutine(struct task_struct *task, struct pt_regs *regs)
{
#ifdef __TARGET_ARCH_arm64
    return BPF_CORE_READ(regs, regs[28]);
#else
    u64 goroutine = 0;

    bpf_probe_read_user(&goroutine, sizeof(goroutine), (void *)task->thread.fsbase - 8);
    return goroutine;
#endif
}
