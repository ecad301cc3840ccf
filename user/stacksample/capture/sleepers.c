#include "stacksample/capture/sleepers.h"

#include <stdlib.h>
#include <sys/uio.h>

#include "core/table.h"

#define SWEEPS_KEPT 4
/* Most stacks fit, and reading more would map pages that the thread never touched. */
#define FIRST_PAGES 16

struct sleeper {
    struct trace *trace;
    uint64_t switch_count;
    unsigned idle_sweeps;
};

struct sleepers {
    struct table *by_tid;
    struct trace trace;
    struct stack_page pages[SAMPLE_MAX_PAGES];
};

struct sleepers *sleepers_new(void)
{
    struct sleepers *sleepers = calloc(1, sizeof(*sleepers));

    if (sleepers)
        sleepers->by_tid = table_new(sizeof(uint32_t), sizeof(struct sleeper));
    if (sleepers && sleepers->by_tid)
        return sleepers;
    free(sleepers);
    return NULL;
}

void sleepers_free(struct sleepers *sleepers)
{
    if (!sleepers)
        return;
    for (struct table_cursor at = {0}; table_next(sleepers->by_tid, &at);)
        free(((struct sleeper *)at.value)->trace);
    table_free(sleepers->by_tid);
    free(sleepers);
}

static struct stack_copy copy_stack(struct sleepers *sleepers, const struct sample_record *sample,
                                    size_t most_pages)
{
    uint64_t start = sample->registers[ARCH_NATIVE->sp] & ~(uint64_t)(STACK_PAGE_BYTES - 1);
    size_t count = min_u64(most_pages, (sample->stack_top - start) / STACK_PAGE_BYTES + 1);
    struct iovec ours[SAMPLE_MAX_PAGES], theirs = {(void *)start, count * STACK_PAGE_BYTES};

    for (size_t i = 0; i < count; i++) {
        sleepers->pages[i].address = start + i * STACK_PAGE_BYTES;
        ours[i] = (struct iovec){sleepers->pages[i].bytes, STACK_PAGE_BYTES};
    }

    ssize_t got = sample->user_stack == USER_READABLE
                      ? process_vm_readv((pid_t)sample->header.tid, ours, count, &theirs, 1, 0)
                      : 0;
    return (struct stack_copy){.pages = sleepers->pages,
                               .page_count = got > 0 ? (size_t)got / STACK_PAGE_BYTES : 0};
}

static void build(struct sleepers *sleepers, struct process *process,
                  const struct sample_record *sample)
{
    struct stack_copy stack = copy_stack(sleepers, sample, FIRST_PAGES);

    trace_build(&sleepers->trace, process, sample, stack);
    if (sleepers->trace.end != UNWIND_WHOLE && stack.page_count == FIRST_PAGES)
        trace_build(&sleepers->trace, process, sample,
                    copy_stack(sleepers, sample, SAMPLE_MAX_PAGES));
}

const struct trace *sleepers_trace(struct sleepers *sleepers, struct process *process,
                                   const struct sample_record *sample)
{
    struct sleeper *sleeper = table_insert(sleepers->by_tid, &sample->header.tid);

    if (!sleeper)
        return NULL;
    sleeper->idle_sweeps = 0;
    if (sample->is_repeat)
        return sleeper->switch_count == sample->switch_count ? sleeper->trace : NULL;
    build(sleepers, process, sample);
    free(sleeper->trace);
    sleeper->trace = malloc(trace_bytes(&sleepers->trace));
    if (sleeper->trace)
        memcpy(sleeper->trace, &sleepers->trace, trace_bytes(&sleepers->trace));
    sleeper->switch_count = sample->switch_count;
    return &sleepers->trace;
}

void sleepers_sweep(struct sleepers *sleepers)
{
    for (struct table_cursor at = {0}; table_next(sleepers->by_tid, &at);) {
        struct sleeper *sleeper = at.value;

        if (++sleeper->idle_sweeps > SWEEPS_KEPT) {
            free(sleeper->trace);
            table_remove(sleepers->by_tid, at.key);
        }
    }
}
