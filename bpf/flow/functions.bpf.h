/* Probes where a function begins and ends, and static probes. user/probes decides where they go. */
#pragma once

#include "bpf/calls/calls.bpf.h"
#include "bpf/flow/explain.bpf.h"
#include "bpf/flow/flow.h"
#include "bpf/probes/sites.bpf.h"

static __always_inline const struct value_capture *capture_at(u32 index)
{
    return probes_config.has_captures && index ? bpf_map_lookup_elem(&probe_captures, &index)
                                               : NULL;
}

static __always_inline void fill_values(struct captured_values *values,
                                        const struct value_capture *capture, u64 entry_sp,
                                        u64 result)
{
    values->unread = 0;
    for (u32 i = 0; i < CAPTURE_MAX_VALUES && i < capture->count; i++)
        capture_value(capture, values, i, entry_sp, result);
    capture_texts(capture, values);
}

/* `capture_index` is 0 for a record with no values. */
static __always_inline void send_function(struct task_struct *task, struct pt_regs *regs,
                                          const struct probe_site *site, u32 kind,
                                          u32 capture_index, u32 cost_ns)
{
    enum ring_class class = kind == SITE_REPEAT ? RING_PART : RING_EVENT;
    struct traced_thread *thread = thread_of(task);

    if (!thread) {
        ring_count_lost(class);
        return;
    }

    struct stack_point point;
    u64 dead_to = 0;
    find_stack_point(&point, task, regs);
    s64 frame_bytes = site_frame_bytes(site, regs);
    point.position += frame_bytes;
    if (kind != SITE_REPEAT && kind != SITE_STATIC)
        explain_function(thread, kind == SITE_ENTRY, point.position);
    thread->sequence++;
    /* A static probe may be in a function that has no frame, and is no exit from it. */
    if (!point.goroutine)
        dead_to = drop_dead_frames(&thread->watched, point.position - (kind == SITE_STATIC));
    if (!point.goroutine && kind == SITE_ENTRY && !site->is_hijacked)
        watch_frame(&thread->watched, point.position);

    const struct value_capture *capture = capture_at(capture_index);
    u64 result = kind == SITE_RETURN ? site_result(site, task, regs) : 0;
    struct function_record *record;
    if (capture) {
        record = ring_reserve(RECORD_FUNCTION,
                              sizeof(*record) + sizeof(struct captured_values) +
                                  (u64)probes_config.text_count * probes_config.text_bytes,
                              class);
        if (!record)
            return;

        struct captured_values *values = (void *)(record + 1);
        values->capture = capture_index;
        fill_values(values, capture, regs->sp + frame_bytes, result);
    } else {
        record = ring_reserve(RECORD_FUNCTION, sizeof(*record), class);
        if (!record)
            return;
    }
    sign(&record->header, thread, site->function);
    record->point = point;
    record->dead_to = dead_to;
    record->result = result;
    record->kind = kind;
    record->cost_ns = cost_ns;
    ring_submit(record);
}

SEC("uprobe")
int function_probe(struct pt_regs *regs)
{
    struct probe_site *site = site_hit(bpf_get_attach_cookie(regs));
    struct task_struct *task = site ? current_target() : NULL;

    if (!task)
        return 0;

    u64 start_ns = site_start_timing(site);
    u32 cost_ns = site->trap_ns + site->program_ns, capture = site->capture;
    if (site->kinds & SITE_ENTRY) {
        send_function(task, regs, site, SITE_ENTRY, capture, cost_ns);
        cost_ns = capture = 0;
    }
    if (site_exit_is_taken(site, task, regs))
        send_function(task, regs, site, site->kinds & (SITE_RETURN | SITE_TAIL | SITE_REPEAT),
                      capture, cost_ns);
    site_end_timing(site, start_ns);
    return 0;
}

SEC("uprobe")
int static_probe(struct pt_regs *regs)
{
    struct probe_site *site = site_hit(bpf_get_attach_cookie(regs));
    struct task_struct *task = site ? current_target() : NULL;

    if (!task)
        return 0;

    u64 start_ns = site_start_timing(site);
    send_function(task, regs, site, SITE_STATIC, site->capture, site->trap_ns + site->program_ns);
    site_end_timing(site, start_ns);
    return 0;
}

/* For measuring what the kernel's part of a hit costs. */
SEC("uprobe")
int idle_probe(struct pt_regs *regs)
{
    return 0;
}

/* User space runs this, so that the mark takes its place in the order like any record. */
SEC("raw_tp")
int mark_probes_off(u64 *arguments)
{
    struct probes_off_record *record = ring_reserve(RECORD_PROBES_OFF, sizeof(*record), RING_NOTE);

    if (record) {
        record->header.detail = arguments[0];
        record->cpu_percent = arguments[1];
        ring_submit(record);
    }
    return 0;
}
