/* What the probes on interpreters share. */
#pragma once

#include "bpf/calls/calls.bpf.h"
#include "bpf/flow/explain.bpf.h"
#include "bpf/flow/flow.h"
#include "bpf/probes/sites.bpf.h"

/* Far enough from both ends that no depth wraps round. */
#define SCRIPT_TOP_POSITION (1ULL << 62)

/* All of an interpreter's probes count as one site. */
static __always_inline struct probe_site *script_site(void)
{
    return bpf_map_lookup_elem(&probe_sites, &(u32){0});
}

/* Runs a statement, and now and then adds its time to what a hit costs. */
#define SCRIPT_TIMED(statement)                                                                    \
    do {                                                                                           \
        struct probe_site *site = script_site();                                                   \
        u64 start_ns = site ? site_start_timing(site) : 0;                                         \
                                                                                                   \
        statement;                                                                                 \
        if (site)                                                                                  \
            site_end_timing(site, start_ns);                                                       \
    } while (0)

static __always_inline struct script_record *reserve_script(struct traced_thread *thread,
                                                            enum script_step step, u64 position)
{
    if (step != SCRIPT_UNWIND)
        explain_function(thread, step != SCRIPT_RETURN, position);
    thread->sequence++;

    struct script_record *record = ring_reserve(RECORD_SCRIPT, sizeof(*record),
                                                step == SCRIPT_UNWIND ? RING_PART : RING_EVENT);
    const struct probe_site *site = script_site();
    if (record) {
        sign(&record->header, thread, step);
        record->position = position;
        record->cost_ns = site ? site->trap_ns + site->program_ns : 0;
        record->name_unit_bytes = record->file_unit_bytes = 0;
        record->package[0] = record->name[0] = record->file[0] = '\0';
    }
    return record;
}

/* Counts the hit. */
static __always_inline struct traced_thread *current_script_thread(void)
{
    struct task_struct *task = site_hit(0) ? current_target() : NULL;
    struct traced_thread *thread = task ? thread_of(task) : NULL;

    if (task && !thread)
        ring_count_lost(RING_EVENT);
    return thread;
}
