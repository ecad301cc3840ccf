/* Turns a batch's numbers into the file's ids, and adds it to the store. */
#include <stdlib.h>

#include "core/intern.h"
#include "core/table.h"
#include "recording/batch_internal.h"
#include "recording/request_codec.h"

/* Each of these gives an array of the file's ids, by the batch's numbers; or NULL. */
static uint64_t *write_frames(const struct batch *batch, struct store *store)
{
    uint64_t *ids = calloc((size_t)batch->last_frame + 1, sizeof(*ids));

    for (uint32_t number = 1; ids && number <= batch->last_frame; number++) {
        struct frame_text frame = stacks_frame_text(batch->stacks, number);

        ids[number] = store_frame_text(store, &frame);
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
        uint64_t id = store_process(store, &process);

        if (thread->uid != UNKNOWN_UID)
            store_set_uid(store, id, thread->uid);
        ids[number] = store_thread(store, id, stacks_name(batch->stacks, thread->name));
    }
    return ids;
}

static uint64_t *write_names(const struct batch *batch, struct store *store)
{
    uint64_t *ids = calloc((size_t)intern_count(batch->names) + 1, sizeof(*ids));

    for (uint32_t number = 1; ids && number <= intern_count(batch->names); number++) {
        const struct batch_name *name = intern_get(batch->names, number, NULL);

        ids[number] = store_name_id(store, name->kind, stacks_name(batch->stacks, name->text));
    }
    return ids;
}

struct file_ids {
    uint64_t *stacks, *threads, *names;
};

/* `stack_ids` may be NULL. */
static void renumber(struct entry_list *list, const uint64_t *thread_ids, const uint64_t *stack_ids)
{
    for (size_t i = 0; i < list->count; i++) {
        list->samples[i].thread = thread_ids[list->samples[i].thread];
        if (stack_ids)
            list->samples[i].stack = stack_ids[list->samples[i].stack];
    }
}

static void write_entries(struct batch *batch, struct store *store, const struct file_ids *ids)
{
    for (unsigned layer = 0; layer < LAYER_LIMIT; layer++) {
        struct entry_list *list = &batch->layers[layer];

        renumber(list, layer > LAYER_USAGE ? ids->names : ids->threads,
                 layer < LAYER_USAGE ? ids->stacks : NULL);
        store_add_samples(store, layer, list->samples, list->count);
    }
    for (size_t i = 0; i < batch->residents_count; i++) {
        struct entry_list *sizes = &batch->residents[i].sizes;

        renumber(sizes, ids->threads, NULL);
        store_add_residents(store, batch->residents[i].unix_ns, sizes->samples, sizes->count);
    }
    for (size_t i = 0; i < batch->kills.count; i++) {
        const struct chunk_entry *kill = &batch->kills.samples[i];

        store_add_kill(store, kill->unix_ns, ids->threads[kill->thread], kill->weight);
    }
}

static void write_requests(const struct batch *batch, struct store *store,
                           const struct file_ids *ids)
{
    const unsigned char *at = (const unsigned char *)batch->request_bytes.data;
    const uint32_t *stack = (const void *)batch->request_stacks.data;
    uint64_t stacks[REQUEST_STACK_SLOTS];

    for (size_t i = 0; i < batch->request_count; i++) {
        const struct batch_request *request = &batch->requests[i];
        const unsigned char *middle = at + request->head_bytes,
                            *end = middle + request->explanation_bytes;

        for (size_t slot = 0; slot < request->stack_count; slot++)
            stacks[slot] = ids->stacks[*stack++];
        store_add_request(store, &(struct stored_request){.unix_ns = request->unix_ns,
                                                          .thread = ids->threads[request->thread],
                                                          .label = ids->names[request->label],
                                                          .head = {.at = at, .end = middle},
                                                          .explanation = {.at = middle, .end = end},
                                                          .stacks = stacks,
                                                          .stack_count = request->stack_count});
        at = end;
    }
}

void batch_write(struct batch *batch, struct store *store)
{
    struct file_ids ids = {write_stacks(batch, store), write_threads(batch, store),
                           write_names(batch, store)};

    if (!ids.stacks || !ids.threads || !ids.names || batch->is_out_of_memory) {
        store_out_of_memory(store);
    } else {
        write_entries(batch, store, &ids);
        write_requests(batch, store, &ids);
    }
    for (size_t i = 0; i < batch->span_count; i++)
        store_add_span(store, batch->spans[i].from_ns, batch->spans[i].to_ns);
    for (struct table_cursor at = {0}; table_next(batch->losses, &at);) {
        const struct batch_loss *loss = at.value;

        store_add_loss(store, loss->unix_ns, loss->count);
    }
    free(ids.stacks);
    free(ids.threads);
    free(ids.names);
}
