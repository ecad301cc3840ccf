#include "profile/stacks.h"

#include <stdlib.h>

#include "core/intern.h"

struct stacks {
    struct intern *names, *frames, *stacks;
};

struct stacks *stacks_new(void)
{
    struct stacks *stacks = malloc(sizeof(*stacks));

    if (!stacks)
        return NULL;
    *stacks = (struct stacks){intern_new(), intern_new(), intern_new()};
    if (stacks->names && stacks->frames && stacks->stacks)
        return stacks;
    stacks_free(stacks);
    return NULL;
}

void stacks_free(struct stacks *stacks)
{
    if (!stacks)
        return;
    intern_free(stacks->names);
    intern_free(stacks->frames);
    intern_free(stacks->stacks);
    free(stacks);
}

uint32_t stacks_add_name(struct stacks *stacks, const char *name)
{
    return intern_string(stacks->names, name);
}

uint32_t stacks_add_frame(struct stacks *stacks, const char *name, const char *module,
                          enum frame_kind kind)
{
    struct frame frame = {.name = stacks_add_name(stacks, name), .kind = kind};

    if (!frame.name || (module && *module && !(frame.module = stacks_add_name(stacks, module))))
        return 0;
    return intern_bytes(stacks->frames, &frame, sizeof(frame));
}

uint32_t stacks_add_stack(struct stacks *stacks, const uint32_t *frames, size_t count)
{
    return intern_bytes(stacks->stacks, count ? (const void *)frames : "", count * sizeof(*frames));
}

const char *stacks_name(const struct stacks *stacks, uint32_t name)
{
    return intern_get(stacks->names, name, NULL);
}

const struct frame *stacks_frame(const struct stacks *stacks, uint32_t frame)
{
    static const struct frame none;

    return frame ? intern_get(stacks->frames, frame, NULL) : &none;
}

const uint32_t *stacks_stack(const struct stacks *stacks, uint32_t stack, size_t *count)
{
    const uint32_t *frames = intern_get(stacks->stacks, stack, count);

    *count /= sizeof(*frames);
    return frames;
}

size_t stacks_memory_bytes(const struct stacks *stacks)
{
    return intern_memory_bytes(stacks->names) + intern_memory_bytes(stacks->frames) +
           intern_memory_bytes(stacks->stacks);
}

const char *frame_suffix(enum frame_kind kind)
{
    switch (kind) {
    case FRAME_KERNEL:
        return "_[k]";
    case FRAME_JIT:
        return "_[j]";
    case FRAME_INLINED:
        return "_[i]";
    default:
        return "";
    }
}
