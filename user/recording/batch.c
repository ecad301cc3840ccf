#include "recording/batch.h"

#include <stdlib.h>

#include "core/array.h"
#include "core/intern.h"
#include "core/table.h"

/* While the disk stalls, one batch is being written and another fills, each to at most this. */
#define MAX_BATCH_BYTES (12 * MIB)

struct sample_list {
    struct chunk_entry *samples;
    size_t count, capacity;
};

struct batch_span {
    int64_t from_ns, to_ns;
};

/* Strings are names in the batch's `stacks`. */
struct batch_thread {
    uint32_t pid, comm, cmdline, cgroup, name;
};

struct batch_loss {
    int64_t unix_ns;
    uint64_t count;
};

struct batch {
    struct stacks *stacks;
    struct table *frame_copies, *stack_copies; /* by the source's numbers */
    struct intern *threads;
    uint32_t *path;
    size_t path_capacity;
    uint32_t last_frame, last_stack;

    struct sample_list modes[MODE_COUNT];
    size_t sample_count;
    struct batch_span *spans;
    size_t span_count, span_capacity;
    struct table *losses; /* by second */
    uint64_t lost_count, dropped_count;
    bool is_out_of_memory;
};

struct batch *batch_new(void)
{
    struct batch *batch = malloc(sizeof(*batch));

    if (!batch)
        return NULL;
    *batch = (struct batch){
        .stacks = stacks_new(),
        .frame_copies = table_new(sizeof(uint32_t), sizeof(uint32_t)),
        .stack_copies = table_new(sizeof(uint32_t), sizeof(uint32_t)),
        .threads = intern_new(),
        .losses = table_new(sizeof(int64_t), sizeof(struct batch_loss)),
    };
    if (batch->stacks && batch->frame_copies && batch->stack_copies && batch->threads &&
        batch->losses)
        return batch;
    batch_free(batch);
    return NULL;
}

void batch_free(struct batch *batch)
{
    if (!batch)
        return;
    stacks_free(batch->stacks);
    table_free(batch->frame_copies);
    table_free(batch->stack_copies);
    table_free(batch->losses);
    intern_free(batch->threads);
    for (int mode = 0; mode < MODE_COUNT; mode++)
        free(batch->modes[mode].samples);
    free(batch->path);
    free(batch->spans);
    free(batch);
}

static uint32_t copy_frame(struct batch *batch, const struct stacks *source, uint32_t number)
{
    uint32_t *copy = table_insert(batch->frame_copies, &number);

    if (copy && !*copy) {
        const struct frame *frame = stacks_frame(source, number);

        *copy = stacks_add_frame(batch->stacks, stacks_name(source, frame->name),
                                 stacks_name(source, frame->module), frame->kind);
        batch->last_frame = (uint32_t)max_u64(batch->last_frame, *copy);
    }
    return copy ? *copy : 0;
}

static uint32_t copy_stack(struct batch *batch, const struct stacks *source, uint32_t number)
{
    uint32_t *copy = table_insert(batch->stack_copies, &number);
    size_t depth;

    if (!copy || *copy)
        return copy ? *copy : 0;

    const uint32_t *frames = stacks_stack(source, number, &depth);
    if (ARRAY_RESERVE(batch->path, batch->path_capacity, depth + 1))
        return 0;
    for (size_t i = 0; i < depth; i++) {
        batch->path[i] = copy_frame(batch, source, frames[i]);
        if (!batch->path[i])
            return 0;
    }
    *copy = stacks_add_stack(batch->stacks, batch->path, depth);
    batch->last_stack = (uint32_t)max_u64(batch->last_stack, *copy);
    return *copy;
}

static uint32_t copy_text(struct batch *batch, const char *text)
{
    return stacks_add_name(batch->stacks, text ? text : "");
}

static uint32_t copy_thread(struct batch *batch, const struct sample *sample)
{
    const struct sample_process *process = sample->process;
    struct batch_thread thread = {
        process->pid,
        copy_text(batch, process->comm),
        copy_text(batch, process->cmdline),
        copy_text(batch, process->cgroup),
        copy_text(batch, sample->thread_name),
    };

    if (!thread.comm || !thread.cmdline || !thread.cgroup || !thread.name)
        return 0;
    return intern_bytes(batch->threads, &thread, sizeof(thread));
}

static bool has_room(const struct batch *batch)
{
    return batch->sample_count * sizeof(struct chunk_entry) + stacks_memory_bytes(batch->stacks) <
           MAX_BATCH_BYTES;
}

void batch_add_sample(struct batch *batch, const struct stacks *source, const struct sample *sample)
{
    struct sample_list *list = &batch->modes[sample->mode];
    struct chunk_entry entry = {.weight = sample->weight_ns,
                                .unix_ns = sample->unix_ns,
                                .tid = sample->tid,
                                .cpu = sample->cpu};

    if (has_room(batch) && !ARRAY_RESERVE(list->samples, list->capacity, list->count + 1)) {
        entry.thread = copy_thread(batch, sample);
        entry.stack = copy_stack(batch, source, sample->stack);
    }
    if (entry.thread && entry.stack) {
        list->samples[list->count++] = entry;
        batch->sample_count++;
    } else {
        batch->dropped_count++;
        batch_add_loss(batch, 1, sample->unix_ns);
    }
}

void batch_change_source(struct batch *batch)
{
    table_clear(batch->frame_copies);
    table_clear(batch->stack_copies);
}

void batch_add_span(struct batch *batch, int64_t from_ns, int64_t to_ns)
{
    if (batch->span_count && batch->spans[batch->span_count - 1].to_ns == from_ns)
        batch->spans[batch->span_count - 1].to_ns = to_ns;
    else if (ARRAY_RESERVE(batch->spans, batch->span_capacity, batch->span_count + 1))
        batch->is_out_of_memory = true;
    else
        batch->spans[batch->span_count++] = (struct batch_span){from_ns, to_ns};
}

void batch_add_loss(struct batch *batch, uint64_t count, int64_t unix_ns)
{
    struct batch_loss *loss =
        table_insert(batch->losses, &(int64_t){unix_ns / (int64_t)NS_PER_SEC});

    batch->lost_count += count;
    batch->is_out_of_memory |= !loss;
    if (loss)
        *loss = (struct batch_loss){unix_ns, loss->count + count};
}

uint64_t batch_sample_count(const struct batch *batch)
{
    return batch->sample_count + batch->lost_count;
}

uint64_t batch_dropped_count(const struct batch *batch)
{
    return batch->dropped_count;
}

/* Each of these gives an array of the file's ids, by the batch's numbers; or NULL. */
static uint64_t *write_frames(const struct batch *batch, struct store *store)
{
    uint64_t *ids = calloc((size_t)batch->last_frame + 1, sizeof(*ids));

    for (uint32_t number = 1; ids && number <= batch->last_frame; number++) {
        const struct frame *frame = stacks_frame(batch->stacks, number);

        ids[number] = store_frame(store, stacks_name(batch->stacks, frame->name),
                                  stacks_name(batch->stacks, frame->module), frame->kind);
    }
    return ids;
}

static uint64_t *write_stacks(const struct batch *batch, struct store *store)
{
    uint64_t *frame_ids = write_frames(batch, store);
    uint64_t *path = calloc(batch->path_capacity + 1, sizeof(*path));
    uint64_t *ids = frame_ids && path ? calloc((size_t)batch->last_stack + 1, sizeof(*ids)) : NULL;

    for (uint32_t number = 1; ids && number <= batch->last_stack; number++) {
        size_t depth;
        const uint32_t *frames = stacks_stack(batch->stacks, number, &depth);

        for (size_t i = 0; i < depth; i++)
            path[i] = frame_ids[frames[i]];
        ids[number] = store_stack(store, path, depth);
    }
    free(frame_ids);
    free(path);
    return ids;
}

static uint64_t *write_threads(const struct batch *batch, struct store *store)
{
    uint64_t *ids = calloc((size_t)intern_count(batch->threads) + 1, sizeof(*ids));

    for (uint32_t number = 1; ids && number <= intern_count(batch->threads); number++) {
        const struct batch_thread *thread = intern_get(batch->threads, number, NULL);
        struct sample_process process = {
            .pid = thread->pid,
            .comm = stacks_name(batch->stacks, thread->comm),
            .cmdline = stacks_name(batch->stacks, thread->cmdline),
            .cgroup = stacks_name(batch->stacks, thread->cgroup),
        };

        ids[number] = store_thread(store, store_process(store, &process),
                                   stacks_name(batch->stacks, thread->name));
    }
    return ids;
}

void batch_write(struct batch *batch, struct store *store)
{
    uint64_t *stack_ids = write_stacks(batch, store), *thread_ids = write_threads(batch, store);

    if (!stack_ids || !thread_ids || batch->is_out_of_memory)
        store_out_of_memory(store);
    for (int mode = 0; stack_ids && thread_ids && mode < MODE_COUNT; mode++) {
        struct sample_list *list = &batch->modes[mode];

        for (size_t i = 0; i < list->count; i++) {
            list->samples[i].thread = thread_ids[list->samples[i].thread];
            list->samples[i].stack = stack_ids[list->samples[i].stack];
        }
        store_add_samples(store, mode, list->samples, list->count);
    }
    for (size_t i = 0; i < batch->span_count; i++)
        store_add_span(store, batch->spans[i].from_ns, batch->spans[i].to_ns);
    for (struct table_cursor at = {0}; table_next(batch->losses, &at);) {
        const struct batch_loss *loss = at.value;

        store_add_loss(store, loss->unix_ns, loss->count);
    }
    free(stack_ids);
    free(thread_ids);
}
