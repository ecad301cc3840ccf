#include "stacks/sleepers.h"

#include <stdlib.h>

#include "core/clock.h"

#define SWEEPS_KEPT 4
/* After a delay several come at once, and a scan reports no thread twice so soon. */
#define SWEEP_LEAST_NS (NS_PER_SEC / 2)
/* Most stacks fit, and reading more would map pages that the thread never touched. */
#define FIRST_PAGES 16

struct sleeper {
    struct stack_message *message; /* it holds its binaries */
    uint64_t switch_count;
    unsigned idle_sweeps;
};

struct sleepers {
    struct stack_walker *walker;
    struct table *by_tid;
    uint64_t swept_ns;
    struct stack_page pages[STACK_MAX_PAGES];
    uint8_t bytes[FIRST_PAGES][STACK_PAGE_BYTES];
};

struct sleepers *sleepers_new(struct stack_walker *walker)
{
    struct sleepers *sleepers = calloc(1, sizeof(*sleepers));

    if (!sleepers)
        return NULL;
    sleepers->walker = walker;
    sleepers->by_tid = table_new(sizeof(uint32_t), sizeof(struct sleeper));
    if (sleepers->by_tid)
        return sleepers;
    free(sleepers);
    return NULL;
}

static void each_binary(const struct stack_message *message, void (*act)(struct binary *binary))
{
    for (size_t i = 0; message && i < message->frame_count; i++)
        if (message->frames[i].binary)
            act(message->frames[i].binary);
}

static void keep(struct sleeper *sleeper, const struct stack_message *message)
{
    struct stack_message *copy = message ? malloc(message->header.size_bytes) : NULL;

    if (copy)
        each_binary(memcpy(copy, message, message->header.size_bytes), binary_hold);
    each_binary(sleeper->message, binary_release);
    free(sleeper->message);
    sleeper->message = copy;
}

void sleepers_free(struct sleepers *sleepers)
{
    if (!sleepers)
        return;
    for (struct table_cursor at = {0}; table_next(sleepers->by_tid, &at);)
        keep(at.value, NULL);
    table_free(sleepers->by_tid);
    free(sleepers);
}

/* Adds the pages from the `first` to before the `end`, counted from the stack pointer's. */
static void copy_pages(struct sleepers *sleepers, struct walk_input *input, size_t first,
                       size_t end)
{
    struct process_memory memory = process_memory_of(input->process);
    uint64_t start = input->record->registers[ARCH_NATIVE->sp] & ~(uint64_t)(STACK_PAGE_BYTES - 1);
    size_t *count = &input->pages.page_count;

    input->pages.pages = sleepers->pages;
    for (ssize_t got = sizeof(sleepers->bytes); first < end && got == sizeof(sleepers->bytes);) {
        got = process_memory_read_bulk(&memory, start + first * STACK_PAGE_BYTES, sleepers->bytes,
                                       min_u64(FIRST_PAGES, end - first) * STACK_PAGE_BYTES);
        for (ssize_t i = 0; i < got / STACK_PAGE_BYTES; i++, ++*count, first++) {
            sleepers->pages[*count].address = start + first * STACK_PAGE_BYTES;
            memcpy(sleepers->pages[*count].bytes, sleepers->bytes[i], STACK_PAGE_BYTES);
        }
    }
}

static struct stack_message *copy_and_walk(struct sleepers *sleepers, struct walk_input *input)
{
    const struct stack_record *record = input->record;
    uint64_t start = record->registers[ARCH_NATIVE->sp] & ~(uint64_t)(STACK_PAGE_BYTES - 1);
    size_t all = (record->stack_top - start) / STACK_PAGE_BYTES + 1;

    if (record->user_stack == USER_STACK_READABLE)
        copy_pages(sleepers, input, 0, min_u64(all, FIRST_PAGES));

    struct stack_message *message = stack_walker_run(sleepers->walker, input);
    if (!message || !message->truncation || input->pages.page_count < FIRST_PAGES)
        return message;
    /* One frame may be huge and unused, as that of each Ruby thread is. Its callers lie above. */
    if (all > STACK_MAX_PAGES) {
        copy_pages(sleepers, input, all - FIRST_PAGES, all);
        message = stack_walker_run(sleepers->walker, input);
        if (!message || !message->truncation)
            return message;
    }
    copy_pages(sleepers, input, FIRST_PAGES,
               min_u64(all, FIRST_PAGES + STACK_MAX_PAGES - input->pages.page_count));
    return stack_walker_run(sleepers->walker, input);
}

struct stack_message *sleepers_walk(struct sleepers *sleepers, struct walk_input input)
{
    const struct stack_record *record = input.record;
    struct sleeper *sleeper = table_insert(sleepers->by_tid, &record->header.tid);

    if (!sleeper)
        return NULL;
    sleeper->idle_sweeps = 0;
    if (record->is_repeat)
        return sleeper->switch_count == record->switch_count ? sleeper->message : NULL;
    input.is_asleep = true;
    keep(sleeper, copy_and_walk(sleepers, &input));
    sleeper->switch_count = record->switch_count;
    return sleeper->message;
}

void sleepers_sweep(struct sleepers *sleepers)
{
    if (clock_kernel_ns() - sleepers->swept_ns < SWEEP_LEAST_NS)
        return;
    sleepers->swept_ns = clock_kernel_ns();
    for (struct table_cursor at = {0}; table_next(sleepers->by_tid, &at);) {
        struct sleeper *sleeper = at.value;

        if (++sleeper->idle_sweeps > SWEEPS_KEPT) {
            keep(sleeper, NULL);
            table_remove(sleepers->by_tid, at.key);
        }
    }
}
