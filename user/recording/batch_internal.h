/* What the batch_*.c files share. Numbers are the batch's own. */
#pragma once

#include "recording/batch.h"
#include "recording/schema.h"

struct entry_list {
    struct chunk_entry *samples;
    size_t count, capacity;
};

struct batch_span {
    int64_t from_ns, to_ns;
};

/* Strings are names in the batch's `stacks`. */
struct batch_thread {
    uint32_t pid, comm, cmdline, cgroup, name;
    uint32_t uid; /* or UNKNOWN_UID */
};

#define UNKNOWN_UID UINT32_MAX

struct batch_name {
    uint32_t kind, text;
};

struct batch_residents {
    int64_t unix_ns;
    struct entry_list sizes;
};

/* Its bytes and stacks follow those of the request before. */
struct batch_request {
    int64_t unix_ns;
    uint32_t thread, label;
    size_t head_bytes, explanation_bytes, stack_count;
};

struct batch_loss {
    int64_t unix_ns;
    uint64_t count;
};

struct batch {
    struct stacks *stacks;
    struct table *frame_copies, *stack_copies; /* by the source's numbers */
    struct intern *threads;                    /* of struct batch_thread */
    struct intern *names;                      /* of struct batch_name */
    uint32_t *path;
    size_t path_capacity;
    uint32_t last_frame, last_stack;

    struct entry_list layers[LAYER_LIMIT];
    size_t sample_count, entry_count;
    struct batch_residents *residents;
    size_t residents_count, residents_capacity;
    struct entry_list kills; /* the weight is the size */
    struct batch_request *requests;
    size_t request_count, request_capacity;
    struct out request_bytes, request_stacks; /* the stacks are uint32_t */
    struct batch_span *spans;
    size_t span_count, span_capacity;
    struct table *losses; /* by second */
    uint64_t lost_count, dropped_count;
    bool is_out_of_memory;
};

/* These give 0 when memory is short. */
uint32_t batch_copy_stack(struct batch *batch, const struct stacks *source, uint32_t number);
uint32_t batch_copy_thread(struct batch *batch, const struct sample_process *process,
                           const char *name, uint32_t uid);
uint32_t batch_copy_name(struct batch *batch, unsigned kind, const char *text);

bool batch_has_room(const struct batch *batch);
/* False when memory is short, or was for the entry's thread. */
bool batch_append(struct batch *batch, struct entry_list *list, const struct chunk_entry *entry);
void batch_count_drop(struct batch *batch, int64_t unix_ns);
