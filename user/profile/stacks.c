#include "profile/stacks.h"

#include <stdlib.h>

#include "core/intern.h"
#include "core/out.h"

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

static bool add_text(struct stacks *stacks, const char *text, uint32_t *name)
{
    return !text || !*text || (*name = stacks_add_name(stacks, text));
}

static uint32_t add_name_with_place(struct stacks *stacks, const struct frame_text *text)
{
    const char *slash = strrchr(text->file, '/');
    struct out name = OUT_MEMORY;

    out_printf(&name, "%s (%s", text->function ? text->function : "",
               slash ? slash + 1 : text->file);
    if (text->line)
        out_printf(&name, ":%u", text->line);
    out_char(&name, ')');

    uint32_t number = name.error ? 0 : intern_bytes(stacks->names, name.data, name.size_bytes);
    out_free(&name);
    return number;
}

uint32_t stacks_add_frame_text(struct stacks *stacks, const struct frame_text *text)
{
    struct frame frame = {.function = stacks_add_name(stacks, text->function ? text->function : ""),
                          .kind = text->kind,
                          .line = text->line,
                          .address = text->address};

    if (!frame.function || !add_text(stacks, text->module, &frame.module) ||
        !add_text(stacks, text->runtime, &frame.runtime) ||
        !add_text(stacks, text->build_id, &frame.build_id) ||
        !add_text(stacks, text->file, &frame.file))
        return 0;
    frame.name = frame.file && (frame.line || frame.kind == FRAME_SCRIPT)
                     ? add_name_with_place(stacks, text)
                     : frame.function;
    return frame.name ? intern_bytes(stacks->frames, &frame, sizeof(frame)) : 0;
}

uint32_t stacks_add_frame(struct stacks *stacks, const char *name, const char *module,
                          enum frame_kind kind)
{
    return stacks_add_frame_text(
        stacks, &(struct frame_text){.function = name, .module = module, .kind = kind});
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

struct frame_text stacks_frame_text(const struct stacks *stacks, uint32_t number)
{
    const struct frame *frame = stacks_frame(stacks, number);

    return (struct frame_text){.function = stacks_name(stacks, frame->function),
                               .module = stacks_name(stacks, frame->module),
                               .runtime = stacks_name(stacks, frame->runtime),
                               .build_id = stacks_name(stacks, frame->build_id),
                               .file = stacks_name(stacks, frame->file),
                               .kind = frame->kind,
                               .line = frame->line,
                               .address = frame->address};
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
