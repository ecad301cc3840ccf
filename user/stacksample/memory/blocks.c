#include "stacksample/memory/blocks.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/array.h"

struct held_block {
    uint64_t weight_bytes;
    uint32_t stack, thread_name, tid;
};

/* What is left of a mapping. Its weight is that of the whole. */
struct held_range {
    uint64_t start, end, whole_bytes;
    struct held_block block;
};

struct block_owner {
    struct sample_process process; /* its strings are names of the store */
    struct table *blocks;          /* by address */
    struct held_range *ranges;     /* in order */
    size_t range_count, range_capacity;
};

struct held_blocks {
    struct held_blocks_options options;
    struct table *owners; /* by PID */
    uint64_t given_bytes, page_bytes;
};

struct held_blocks *held_blocks_new(const struct held_blocks_options *options)
{
    struct held_blocks *blocks = malloc(sizeof(*blocks));

    if (!blocks)
        return NULL;
    *blocks =
        (struct held_blocks){.options = *options,
                             .owners = table_new(sizeof(uint32_t), sizeof(struct block_owner)),
                             .page_bytes = (uint64_t)sysconf(_SC_PAGESIZE)};
    if (blocks->owners)
        return blocks;
    free(blocks);
    return NULL;
}

static void remove_owner(struct held_blocks *blocks, struct block_owner *owner)
{
    uint32_t pid = owner->process.pid;

    table_free(owner->blocks);
    free(owner->ranges);
    table_remove(blocks->owners, &pid);
}

void held_blocks_free(struct held_blocks *blocks)
{
    if (!blocks)
        return;
    for (struct table_cursor at = {0}; table_next(blocks->owners, &at);)
        remove_owner(blocks, at.value);
    table_free(blocks->owners);
    free(blocks);
}

static uint64_t whole_pages(const struct held_blocks *blocks, uint64_t size_bytes)
{
    return (size_bytes + blocks->page_bytes - 1) & ~(blocks->page_bytes - 1);
}

/* Takes a range out, and puts `added` there if it is not NULL. */
static int replace_range(struct block_owner *owner, uint64_t start, uint64_t end,
                         const struct held_range *added)
{
    if (ARRAY_RESERVE(owner->ranges, owner->range_capacity, owner->range_count + 2))
        return -ENOMEM;

    struct held_range *all = owner->ranges, pieces[3];
    size_t first = ARRAY_FIRST_ABOVE(all, owner->range_count, end, start), last = first, count = 0;
    while (last < owner->range_count && all[last].start < end)
        last++;
    if (first < last && all[first].start < start) {
        pieces[count] = all[first];
        pieces[count++].end = start;
    }
    if (added)
        pieces[count++] = *added;
    if (first < last && all[last - 1].end > end) {
        pieces[count] = all[last - 1];
        pieces[count++].start = end;
    }
    memmove(all + first + count, all + last, (owner->range_count - last) * sizeof(*all));
    memcpy(all + first, pieces, count * sizeof(*all));
    owner->range_count = owner->range_count - (last - first) + count;
    return 0;
}

static const char *kept(struct stacks *stacks, const char *text)
{
    return stacks_name(stacks, stacks_add_name(stacks, text));
}

static bool is_allocator(const char *name)
{
    return !strcmp(name, "malloc") || !strcmp(name, "calloc") || !strcmp(name, "realloc") ||
           !strcmp(name, "aligned_alloc") || !strncmp(name, "operator new", strlen("operator new"));
}

/* Without the allocator's own frames, so that the bytes are its caller's own. mmap stays. */
static size_t callers_count(const struct stacks *stacks, const struct named_stack *stack)
{
    size_t count = stack->frame_count;

    while (count > 1 && stacks_frame(stacks, stack->frames[count - 1])->kind == FRAME_INLINED)
        count--;
    if (stack->values[ALLOCATION_MAPPED_BYTES] || count == 1)
        return count;
    for (size_t at = --count; at > 1; at--) {
        const struct frame *frame = stacks_frame(stacks, stack->frames[at - 1]);

        if (is_allocator(stacks_name(stacks, frame->function)))
            count = at - 1;
        else if (frame->kind != FRAME_INLINED)
            break;
    }
    return count;
}

int held_blocks_add(struct held_blocks *blocks, const struct named_stack *stack)
{
    struct stacks *stacks = blocks->options.stacks;
    const struct sample_process *process = stack->process;
    struct block_owner *owner = table_insert(blocks->owners, &process->pid);
    uint64_t address = stack->values[ALLOCATION_ADDRESS];
    uint64_t mapped_bytes = whole_pages(blocks, stack->values[ALLOCATION_MAPPED_BYTES]);
    struct held_block block = {
        stack->values[ALLOCATION_WEIGHT_BYTES],
        stacks_add_stack(stacks, stack->frames, callers_count(stacks, stack)),
        stacks_add_name(stacks, stack->thread_name), stack->tid};

    if (!owner)
        return -ENOMEM;
    if (!owner->blocks || owner->process.serial != process->serial)
        owner->process =
            (struct sample_process){process->pid, process->serial, kept(stacks, process->comm),
                                    kept(stacks, process->cmdline), kept(stacks, process->cgroup)};
    if (!owner->blocks)
        owner->blocks = table_new(sizeof(uint64_t), sizeof(struct held_block));
    if (!owner->blocks || !block.stack)
        return -ENOMEM;
    if (mapped_bytes)
        return replace_range(
            owner, address, address + mapped_bytes,
            &(struct held_range){address, address + mapped_bytes, mapped_bytes, block});

    struct held_block *place = table_insert(owner->blocks, &address);
    if (!place)
        return -ENOMEM;
    *place = block;
    return 0;
}

static void give(struct held_blocks *blocks, struct sample *sample, const struct held_block *block,
                 double share)
{
    sample->weight_bytes = (uint64_t)((double)block->weight_bytes * share);
    sample->tid = block->tid;
    sample->thread_name = stacks_name(blocks->options.stacks, block->thread_name);
    sample->stack = block->stack;
    blocks->given_bytes += sample->weight_bytes;
    blocks->options.held(blocks->options.context, sample);
}

static void give_all(struct held_blocks *blocks, const struct block_owner *owner, uint64_t mono_ns,
                     int64_t unix_ns)
{
    struct sample sample = {
        .mode = MODE_MEMORY, .mono_ns = mono_ns, .unix_ns = unix_ns, .process = &owner->process};

    for (struct table_cursor at = {0}; owner->blocks && table_next(owner->blocks, &at);)
        give(blocks, &sample, at.value, 1);
    for (size_t i = 0; i < owner->range_count; i++) {
        const struct held_range *range = &owner->ranges[i];

        give(blocks, &sample, &range->block,
             (double)(range->end - range->start) / (double)range->whole_bytes);
    }
}

void held_blocks_take(struct held_blocks *blocks, const struct record *record, int64_t unix_ns)
{
    struct block_owner *owner = table_find(blocks->owners, &record->pid);
    const struct freed_record *freed = (const void *)record;

    if (!owner || !owner->blocks)
        return;
    if (record->type == RECORD_MEMORY_FREED && freed->unmapped_bytes) {
        /* The kernel refuses any other address. */
        if (freed->address % blocks->page_bytes == 0)
            replace_range(owner, freed->address,
                          freed->address + whole_pages(blocks, freed->unmapped_bytes), NULL);
    } else if (record->type == RECORD_MEMORY_FREED) {
        table_remove(owner->blocks, &freed->address);
    } else if (record->type == RECORD_PROCESS_EXIT || record->type == RECORD_PROCESS_EXEC) {
        if (record->type == RECORD_PROCESS_EXIT)
            give_all(blocks, owner, record->mono_ns, unix_ns);
        /* After an exec, the new program may already have a block at the same address. */
        for (struct table_cursor at = {0};
             record->type == RECORD_PROCESS_EXIT && table_next(owner->blocks, &at);)
            blocks->options.forget(blocks->options.context,
                                   &(struct block_key){*(const uint64_t *)at.key, record->pid});
        remove_owner(blocks, owner);
    }
}

uint64_t held_blocks_finish(struct held_blocks *blocks, uint64_t mono_ns, int64_t unix_ns)
{
    for (struct table_cursor at = {0}; table_next(blocks->owners, &at);) {
        give_all(blocks, at.value, mono_ns, unix_ns);
        remove_owner(blocks, at.value);
    }
    return blocks->given_bytes;
}
