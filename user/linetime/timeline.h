/*
 * Follows the targets' threads, so as to say where a step's time went. It takes events in time
 * order, and needs no kernel. If memory is short, time is reported as not seen.
 *
 * A step's time is that of the thread which wrote the line that ended it. Where that thread waited
 * for another of the targets', it is the other's; before its birth, its creator's.
 */
#pragma once

#include <stdbool.h>

#include "linetime/causes.h"

enum waker_activity {
    WAKER_OTHER, /* perhaps just the bystander of an interrupt */
    WAKER_IN_IO,
    WAKER_IN_FUTEX,
    WAKER_EXITING,
};

struct thread_identity {
    uint32_t tid, pid, parent_pid;
    uint32_t creator_tid; /* 0 unless the thread is new */
    const char *comm;
    bool is_leader, is_running;
};

struct thread_state {
    enum cause_kind kind;
    enum wait_kind wait;
    const char *call, *object; /* may be NULL */
};

struct timeline;

/* Past `most_segments` changes of state in one step, the step so far is summed up. */
struct timeline *timeline_new(size_t most_segments);
void timeline_free(struct timeline *timeline);

void timeline_identify(struct timeline *timeline, uint64_t now_ns,
                       const struct thread_identity *identity);
void timeline_change(struct timeline *timeline, uint64_t now_ns, uint32_t tid,
                     const struct thread_state *state);
/* The same, unless something is known of the thread already. */
void timeline_assume(struct timeline *timeline, uint64_t now_ns, uint32_t tid,
                     const struct thread_state *state);
void timeline_wake(struct timeline *timeline, uint64_t now_ns, uint32_t tid, uint32_t waker_tid,
                   enum waker_activity activity);
void timeline_end(struct timeline *timeline, uint64_t now_ns, uint32_t tid);
void timeline_write(struct timeline *timeline, uint64_t now_ns, uint32_t tid);
/* Events were lost, so no thread's present state is certain. */
void timeline_gap(struct timeline *timeline);

/* Call it often: it bounds the memory. Nothing before `step_begin_ns` will be asked about. */
void timeline_trim(struct timeline *timeline, uint64_t step_begin_ns, uint64_t now_ns);
/* The causes add up to the step's time. */
void timeline_explain(struct timeline *timeline, uint64_t begin_ns, uint64_t end_ns,
                      struct causes *causes);
size_t timeline_segment_count(const struct timeline *timeline);
