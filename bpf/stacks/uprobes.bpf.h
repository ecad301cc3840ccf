/* Reads what uprobes have done to the running thread. */
#pragma once

#include "bpf/core/core.bpf.h"
#include "bpf/core/uprobes.h"
#include "vmlinux/uprobes.h"

#define X86_BREAKPOINT 0xcc
#define ARM64_BREAKPOINT 0xd42000a0

static __always_inline void find_breakpoints(u64 pc, struct unwind_probes *probes)
{
#ifdef __TARGET_ARCH_arm64
    u32 code = 0;

    bpf_probe_read_user(&code, sizeof(code), (void *)pc);
    probes->is_at_breakpoint = code == ARM64_BREAKPOINT;
#else
    u8 code[2] = {0};

    bpf_probe_read_user(code, sizeof(code), (void *)(pc - 1));
    probes->follows_breakpoint = code[0] == X86_BREAKPOINT;
    probes->is_at_breakpoint = code[1] == X86_BREAKPOINT;
#endif
}

/* `task` is current, and its memory may be read. */
static __always_inline void read_uprobes(struct task_struct *task, u64 pc,
                                         struct unwind_probes *probes)
{
    struct task_struct___uprobes *probed = (void *)task;
    struct uprobe_task *state =
        bpf_core_field_exists(probed->utask) ? BPF_CORE_READ(probed, utask) : NULL;

    __builtin_memset(probes, 0, sizeof(*probes));
    if (!state)
        return;

    struct mm_struct___uprobes *memory = (void *)task->mm;
    probes->trampoline = BPF_CORE_READ(memory, uprobes_state.xol_area, vaddr);
    probes->stepped_pc = BPF_CORE_READ(state, vaddr);
    probes->slot = BPF_CORE_READ(state, xol_vaddr);
    find_breakpoints(pc, probes);

    struct return_instance *call = BPF_CORE_READ(state, return_instances);
    for (int i = 0; i < UNWIND_PROBE_RETURNS && call; i++) {
        probes->returns[i].pc = BPF_CORE_READ(call, orig_ret_vaddr);
        probes->returns[i].sp = BPF_CORE_READ(call, stack);
        call = BPF_CORE_READ(call, next);
    }
}
