#include <stdlib.h>

#include "core/array.h"
#include "core/intern.h"
#include "core/table.h"
#include "recording/batch_internal.h"

/* While the disk stalls, one batch is being written and another fills, each to at most this. */
#define MAX_BATCH_BYTES (12 * MIB)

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
        .names = intern_new(),
        .request_bytes = OUT_MEMORY,
        .request_stacks = OUT_MEMORY,
        .losses = table_new(sizeof(int64_t), sizeof(struct batch_loss)),
    };
    if (batch->stacks && batch->frame_copies && batch->stack_copies && batch->threads &&
        batch->names && batch->losses)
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
    intern_free(batch->names);
    for (int layer = 0; layer < LAYER_LIMIT; layer++)
        free(batch->layers[layer].samples);
    for (size_t i = 0; i < batch->residents_count; i++)
        free(batch->residents[i].sizes.samples);
    free(batch->residents);
    free(batch->kills.samples);
    free(batch->requests);
    out_free(&batch->request_bytes);
    out_free(&batch->request_stacks);
    free(batch->path);
    free(batch->spans);
    free(batch);
}

static uint32_t copy_frame(struct batch *batch, const struct stacks *source, uint32_t number)
{
    uint32_t *copy = table_insert(batch->frame_copies, &number);

    if (copy && !*copy) {
        struct frame_text frame = stacks_frame_text(source, number);

        *copy = stacks_add_frame_text(batch->stacks, &frame);
        batch->last_frame = (uint32_t)max_u64(batch->last_frame, *copy);
    }
    return copy ? *copy : 0;
}

uint32_t batch_copy_stack(struct batch *batch, const struct stacks *source, uint32_t number)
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

uint32_t batch_copy_thread(struct batch *batch, const struct sample_process *process,
                           const char *name, uint32_t uid)
{
    struct batch_thread thread = {
        process->pid,
        copy_text(batch, process->comm),
        copy_text(batch, process->cmdline),
        copy_text(batch, process->cgroup),
        copy_text(batch, name),
        uid,
    };

    if (!thread.comm || !thread.cmdline || !thread.cgroup || !thread.name)
        return 0;
    return intern_bytes(batch->threads, &thread, sizeof(thread));
}

uint32_t batch_copy_name(struct batch *batch, unsigned kind, const char *text)
{
    struct batch_name name = {kind, copy_text(batch, text)};

    return name.text ? intern_bytes(batch->names, &name, sizeof(name)) : 0;
}

bool batch_has_room(const struct batch *batch)
{
    return batch->entry_count * sizeof(struct chunk_entry) + stacks_memory_bytes(batch->stacks) +
               batch->request_bytes.size_bytes + batch->request_stacks.size_bytes <
           MAX_BATCH_BYTES;
}

bool batch_append(struct batch *batch, struct entry_list *list, const struct chunk_entry *entry)
{
    if (!entry->thread || ARRAY_RESERVE(list->samples, list->capacity, list->count + 1))
        return false;
    list->samples[list->count++] = *entry;
    batch->entry_count++;
    return true;
}

void batch_count_drop(struct batch *batch, int64_t unix_ns)
{
    batch->dropped_count++;
    batch_add_loss(batch, 1, unix_ns);
}

void batch_add_sample(struct batch *batch, const struct stacks *source, const struct sample *sample)
{
    struct chunk_entry entry = {.weight = sample->weight,
                                .unix_ns = sample->unix_ns,
                                .tid = sample->tid,
                                .cpu = sample->cpu};

    if (batch_has_room(batch)) {
        entry.thread = batch_copy_thread(batch, sample->process, sample->thread_name, UNKNOWN_UID);
        entry.stack = batch_copy_stack(batch, source, sample->stack);
    }
    if (entry.stack && batch_append(batch, &batch->layers[sample->mode], &entry))
        batch->sample_count++;
    else
        batch_count_drop(batch, sample->unix_ns);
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
