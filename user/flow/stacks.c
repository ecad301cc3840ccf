#include "flow/stacks.h"

#include <inttypes.h>
#include <stdlib.h>

#include "bpf/flow/flow.h"
#include "core/loader.h"
#include "core/log.h"
#include "flow.skel.h"
#include "waits/programs.h"
#include "waits/stack_ids.h"

#define STORE_FULL_BYTES (16 * MIB)

struct asleep_key {
    uint64_t tid, entered_ns;
};

/* A reference is a store's generation, and below it the stack's number there. */
struct flow_stacks {
    struct stack_pipeline *pipeline;
    struct stacks_listener listener;
    struct flow_bpf *bpf;
    struct stacks *store, *old_store;
    uint64_t generation;
    struct stack_ids ids;
    uint64_t unnamed_count;

    bool explains_calls;
    struct stack_addon addon;
    struct bpf_link *asleep_iterator;
    struct table *asleep; /* struct asleep_key -> reference */

    union {
        struct explanation_record explanation;
        struct sleep_record sleep;
    } resolved;
};

static void take_stack(void *context, struct named_stack *named)
{
    struct flow_stacks *stacks = context;

    if (stacks->listener.take)
        stacks->listener.take(stacks->listener.context, named);
    if (!stacks->explains_calls ||
        (named->purpose != STACK_FOR_CALL && named->purpose != STACK_FOR_WAKER))
        return;

    uint64_t reference = stacks->generation << 32 |
                         stacks_add_stack(stacks->store, named->frames, named->frame_count);
    if (named->purpose == STACK_FOR_CALL && named->values[ASLEEP_IS_SET]) {
        uint64_t *slot = table_insert(
            stacks->asleep, &(struct asleep_key){named->tid, named->values[ASLEEP_ENTERED_NS]});

        if (slot)
            *slot = reference;
    } else {
        stack_ids_add(&stacks->ids, named->id, reference);
    }
}

static int read_first_sleepers(void *context, struct tracer *tracer,
                               struct stack_pipeline *pipeline)
{
    struct flow_stacks *stacks = context;
    struct bpf_link *link = bpf_program__attach_iter(stacks->bpf->progs.explain_open_calls, NULL);
    int error = tracer_keep_link(tracer, link, "look for sleeping threads");

    if (error)
        return error;
    stacks->asleep_iterator = link;
    error = tracer_launch(tracer) ? 0 : stack_pipeline_read_asleep(pipeline, link);
    return error ? loader_explain("look for sleeping threads", error) : 0;
}

static void read_last_sleepers(void *context, bool is_last)
{
    struct flow_stacks *stacks = context;

    if (is_last)
        stack_pipeline_read_asleep(stacks->pipeline, stacks->asleep_iterator);
}

struct flow_stacks *flow_stacks_new(struct stack_pipeline_options options, bool explains_calls,
                                    struct stacks_listener listener)
{
    struct flow_stacks *stacks = malloc(sizeof(*stacks));

    if (!stacks)
        return NULL;
    *stacks = (struct flow_stacks){
        .listener = listener,
        .store = stacks_new(),
        .generation = 1,
        .explains_calls = explains_calls,
        .addon = {stacks, .attach = read_first_sleepers, .each_second = read_last_sleepers},
        .asleep = table_new(sizeof(struct asleep_key), sizeof(uint64_t)),
    };
    options.stacks = stacks->store;
    options.context = stacks;
    options.wants_script_lines |= explains_calls;
    options.stack = take_stack;
    options.addons[STACK_MAX_ADDONS - 1] = explains_calls ? &stacks->addon : NULL;
    if (!stacks->store || !stacks->asleep || !(stacks->pipeline = stack_pipeline_new(&options))) {
        flow_stacks_free(stacks);
        return NULL;
    }
    if (listener.use_store)
        listener.use_store(listener.context, stacks->store);
    return stacks;
}

void flow_stacks_free(struct flow_stacks *stacks)
{
    if (!stacks)
        return;
    stack_pipeline_free(stacks->pipeline);
    stack_ids_clear(&stacks->ids);
    table_free(stacks->asleep);
    stacks_free(stacks->store);
    stacks_free(stacks->old_store);
    free(stacks);
}

struct stack_pipeline *flow_stacks_pipeline(const struct flow_stacks *stacks)
{
    return stacks->pipeline;
}

static void write_stack(void *context, uint64_t reference, struct out *out)
{
    struct flow_stacks *stacks = context;
    uint64_t age = stacks->generation - (reference >> 32);
    const struct stacks *store = !age ? stacks->store : age == 1 ? stacks->old_store : NULL;
    size_t count = 0;

    if (!store || !(uint32_t)reference) {
        stacks->unnamed_count++;
        return;
    }

    const uint32_t *frames = stacks_stack(store, (uint32_t)reference, &count);
    for (size_t i = 0; i < count; i++) {
        const struct frame *frame = stacks_frame(store, frames[i]);

        /* It stands for the whole stack of a thread that has none of its own. */
        if (count == 1 && !strcmp(stacks_name(store, frame->name), "[kernel]"))
            break;
        out_str(out, stacks_name(store, frame->name));
        out_str(out, frame_suffix(frame->kind));
        out_char(out, '\0');
    }
}

static uint64_t find_asleep(void *context, uint32_t tid, uint64_t entered_ns)
{
    const struct flow_stacks *stacks = context;
    const uint64_t *reference = table_find(stacks->asleep, &(struct asleep_key){tid, entered_ns});

    return reference ? *reference : 0;
}

struct stack_source flow_stacks_source(struct flow_stacks *stacks)
{
    return (struct stack_source){stacks, write_stack, find_asleep};
}

int flow_stacks_configure(struct flow_stacks *stacks, struct flow_bpf *bpf, uint64_t ring_bytes)
{
    stacks->bpf = bpf;
    bpf_program__set_autoload(bpf->progs.explain_open_calls, stacks->explains_calls);
    return STACK_PIPELINE_CONFIGURE(stacks->pipeline, bpf, ring_bytes);
}

static void resolve(struct flow_stacks *stacks, __u64 *stack)
{
    uint64_t id = *stack;

    *stack = id ? stack_ids_find(&stacks->ids, id) : 0;
}

const struct record *flow_stacks_resolve(struct flow_stacks *stacks, const struct record *record,
                                         size_t size_bytes)
{
    if (record->type == RECORD_EXPLANATION && size_bytes == sizeof(struct explanation_record)) {
        const struct explanation_record *sent = (const void *)record;

        stacks->resolved.explanation = *sent;
        resolve(stacks, &stacks->resolved.explanation.stack);
        stacks->unnamed_count += sent->stack && !stacks->resolved.explanation.stack;
        return &stacks->resolved.explanation.header;
    }
    if (record->type == RECORD_SLEEP && size_bytes == sizeof(struct sleep_record)) {
        stacks->resolved.sleep = *(const struct sleep_record *)record;
        for (size_t i = 0; i < min_u64(record->detail, WAIT_HOPS); i++)
            resolve(stacks, &stacks->resolved.sleep.hops[i].waker_stack);
        return &stacks->resolved.sleep.header;
    }
    return record;
}

void flow_stacks_trim(struct flow_stacks *stacks)
{
    struct stacks *fresh =
        stacks_memory_bytes(stacks->store) > STORE_FULL_BYTES ? stacks_new() : NULL;

    if (!fresh)
        return;
    stack_pipeline_use_stacks(stacks->pipeline, fresh);
    if (stacks->listener.use_store)
        stacks->listener.use_store(stacks->listener.context, fresh);
    stacks_free(stacks->old_store);
    stacks->old_store = stacks->store;
    stacks->store = fresh;
    stacks->generation++;
}

void flow_stacks_report(const struct flow_stacks *stacks)
{
    uint64_t count = stacks->bpf->bss->lost_stacks + stacks->unnamed_count;

    waits_report(&stacks->bpf->bss->waits_state);
    if (count)
        log_warning("%" PRIu64 " stack%s lost; --min, a narrower -e or a larger --buffer helps",
                    count, count == 1 ? " was" : "s were");
}
