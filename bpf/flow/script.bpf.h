/* What the probes on interpreters share. */
#pragma once

#include "bpf/calls/calls.bpf.h"
#include "bpf/flow/flow.h"
#include "bpf/probes/sites.bpf.h"

/* Far enough from both ends that no depth wraps round. */
#define SCRIPT_TOP_POSITION (1ULL << 62)

static __always_inline struct script_record *reserve_script(struct traced_thread *thread,
                                                            enum script_step step, u64 position)
{
    thread->sequence++;

    struct script_record *record = ring_reserve(RECORD_SCRIPT, sizeof(*record),
                                                step == SCRIPT_UNWIND ? RING_PART : RING_EVENT);
    if (record) {
        sign(&record->header, thread, step);
        record->position = position;
        record->package[0] = record->name[0] = record->file[0] = '\0';
    }
    return record;
}

/* Counts the hit, as one of the first site. */
static __always_inline struct traced_thread *current_script_thread(void)
{
    struct task_struct *task = site_hit(0) ? current_target() : NULL;
    struct traced_thread *thread = task ? thread_of(task) : NULL;

    if (task && !thread)
        ring_count_lost(RING_EVENT);
    return thread;
}
