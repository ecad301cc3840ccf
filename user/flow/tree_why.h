/* The records of -k and --why, which wait with their thread until a call begins or ends. */
#pragma once

#include "bpf/flow/explain.h"
#include "flow/event.h"

struct thread_waits;

struct explainer {
    struct stack_source stacks;
    bool wants_times;
};

struct thread_waits *thread_waits_new(void);
void thread_waits_free(struct thread_waits *waits);

/* Takes a record of a size that suits its type. These return false when memory is short. */
bool thread_waits_take(struct thread_waits *waits, const struct record *record, size_t size_bytes);
/* Gives the event's call what is known of it, just before it is sent. `sequence` is its. */
bool explain_event(const struct explainer *explainer, struct thread_waits *waits, uint32_t sequence,
                   struct event *event);
