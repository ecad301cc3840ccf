/*
 * Probes on the first instruction of a function and on each one that leaves it. No uretprobe is
 * used: it rewrites the return address, which breaks exceptions, coroutines and Go.
 */
#pragma once

#include "bpf/calls/calls.bpf.h"
#include "bpf/flow/flow.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct probe_site);
} probe_sites SEC(".maps");

static __always_inline u64 register_value(struct task_struct *task, u8 word)
{
    u64 value = 0;

    if (word != NO_REGISTER)
        bpf_probe_read_kernel(&value, sizeof(value), (u64 *)bpf_task_pt_regs(task) + word);
    return value;
}

/* A switch statement and a call through a pointer compile to the same instruction. */
static __always_inline bool jump_leaves(const struct computed_jump *jump, struct task_struct *task,
                                        u64 ip)
{
    u64 destination = register_value(task, jump->base) +
                      register_value(task, jump->index) * jump->scale + jump->displacement;
    s64 distance = (jump->is_in_memory ? read_user_u64(destination) : destination) - ip;

    return !(distance > jump->inside[0][0] && distance < jump->inside[0][1]) &&
           !(distance >= jump->inside[1][0] && distance < jump->inside[1][1]);
}

static __always_inline void send_function(struct task_struct *task, struct pt_regs *regs,
                                          u32 function, u32 kind)
{
    enum ring_class class = kind == SITE_REPEAT ? RING_PART : RING_EVENT;
    struct traced_thread *thread = thread_of(task);

    if (!thread) {
        ring_count_lost(class);
        return;
    }
    thread->sequence++;

    struct stack_point point;
    u64 dead_to = 0;
    find_stack_point(&point, task, regs);
    if (!point.goroutine) {
        dead_to = drop_dead_frames(&thread->watched, point.position);
        if (kind == SITE_ENTRY)
            watch_frame(&thread->watched, point.position);
    }

    struct function_record *record = ring_reserve(RECORD_FUNCTION, sizeof(*record), class);
    if (!record)
        return;
    sign(&record->header, thread, function);
    record->point = point;
    record->dead_to = dead_to;
    record->result = ARCH_RESULT(regs);
    record->kind = kind;
    ring_submit(record);
}

SEC("uprobe")
int function_probe(struct pt_regs *regs)
{
    struct task_struct *task = current_target();

    if (!task)
        return 0;

    u32 index = bpf_get_attach_cookie(regs);
    const struct probe_site *site = bpf_map_lookup_elem(&probe_sites, &index);
    if (!site)
        return 0;
    if (site->kinds & SITE_ENTRY)
        send_function(task, regs, site->function, SITE_ENTRY);
    if ((site->kinds & ~SITE_ENTRY) && (site->taken_when >> arch_condition_flags(regs) & 1) &&
        (!site->is_computed || jump_leaves(&site->jump, task, ARCH_IP(regs))))
        send_function(task, regs, site->function, site->kinds & ~SITE_ENTRY);
    return 0;
}
