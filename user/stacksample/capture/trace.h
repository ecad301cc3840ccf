/* Turns a sample's registers and stack pages into addresses, and those into a message. */
#pragma once

#include "stacksample/capture/processes.h"
#include "symbols/unwind.h"

/* Reasons for a truncated stack, after those of enum unwind_end. */
enum {
    TRACE_32_BIT = UNWIND_END_COUNT,
    TRACE_UNSAFE,
    TRACE_END_COUNT,
};

struct trace {
    uint16_t end, kernel_count, user_count;
    uint64_t pcs[SAMPLE_KERNEL_DEPTH + MAX_USER_FRAMES]; /* innermost first */
};

/* A stored trace needs only this much. */
size_t trace_bytes(const struct trace *trace);
void trace_build(struct trace *trace, struct process *process, const struct sample_record *sample,
                 struct stack_copy stack);
/* False when memory is short. */
bool trace_send(const struct trace *trace, struct process *process,
                const struct sample_record *sample, int64_t unix_ns, struct queue *queue);
/* Completes "3 truncated (3 ...)". */
const char *trace_end_text(unsigned end);
