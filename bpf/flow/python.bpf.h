/* CPython's function__entry and function__return probes: file name, function name, line. */
#pragma once

#include "bpf/flow/script.bpf.h"

#include <bpf/usdt.bpf.h>

static __always_inline void send_python(struct pt_regs *regs, enum script_step step)
{
    struct traced_thread *thread = current_script_thread();
    long file = 0, name = 0;

    if (!thread)
        return;

    /* The depth is counted here, so that it survives lost records. */
    u64 depth = step == SCRIPT_ENTRY ? ++thread->interpreter : thread->interpreter--;
    struct script_record *record = reserve_script(thread, step, SCRIPT_TOP_POSITION - depth);
    if (!record)
        return;
    bpf_usdt_arg(regs, 0, &file);
    bpf_usdt_arg(regs, 1, &name);
    bpf_probe_read_user_str(record->file, sizeof(record->file), (void *)file);
    bpf_probe_read_user_str(record->name, sizeof(record->name), (void *)name);
    ring_submit(record);
}

SEC("usdt")
int python_entry(struct pt_regs *regs)
{
    send_python(regs, SCRIPT_ENTRY);
    return 0;
}

SEC("usdt")
int python_return(struct pt_regs *regs)
{
    send_python(regs, SCRIPT_RETURN);
    return 0;
}

/* Carries the probe that raises the semaphore of `line`; see user/flow/functions/python.c. */
SEC("uprobe")
int python_switch(struct pt_regs *regs)
{
    return 0;
}
