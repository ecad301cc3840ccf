#include "stacksample/source/rewrite.h"

#include <stdlib.h>

#include "core/array.h"
#include "core/clock.h"
#include "core/log.h"
#include "core/out.h"
#include "symbols/late_names.h"

/* Looking for symbols reads files, so a server does not start again at each question. */
#define LOOK_AGAIN_NS (15 * (int64_t)NS_PER_SEC)

struct rewriter {
    struct rewrite_options options;
    bool has_seen_frames, has_seen_lines;
    uint32_t *frames, *stacks; /* what each became; 0 until it has been seen */
    size_t frame_capacity, stack_capacity;
    uint32_t *path;
    size_t path_capacity;
    struct out name;
    struct late_names *late_names; /* NULL until a frame needs it */
    int64_t looked_ns;
};

struct rewriter *rewriter_new(const struct rewrite_options *options)
{
    struct rewriter *rewriter = malloc(sizeof(*rewriter));

    if (rewriter)
        *rewriter = (struct rewriter){.options = *options, .name = OUT_MEMORY};
    return rewriter;
}

void rewriter_forget(struct rewriter *rewriter)
{
    if (!rewriter)
        return;
    free(rewriter->frames);
    free(rewriter->stacks);
    rewriter->frames = rewriter->stacks = NULL;
    rewriter->frame_capacity = rewriter->stack_capacity = 0;
    if (rewriter->late_names &&
        clock_read_ns(CLOCK_MONOTONIC) - rewriter->looked_ns > LOOK_AGAIN_NS) {
        late_names_free(rewriter->late_names);
        rewriter->late_names = NULL;
    }
}

void rewriter_free(struct rewriter *rewriter)
{
    if (!rewriter)
        return;
    rewriter_forget(rewriter);
    if (rewriter->late_names)
        late_names_free(rewriter->late_names);
    free(rewriter->path);
    out_free(&rewriter->name);
    free(rewriter);
}

void rewriter_prefer_no_lines(struct rewriter *rewriter)
{
    if (rewriter->options.lines == LINES_AS_FOUND)
        rewriter->options.lines = LINES_HIDDEN;
}

bool rewriter_lacks_lines(const struct rewriter *rewriter)
{
    return rewriter && rewriter->options.lines == LINES_SHOWN && rewriter->has_seen_frames &&
           !rewriter->has_seen_lines;
}

/* A folded file has only names: the ":41" of "total (shop.py:41)", or NULL. */
static const char *line_in_name(const char *name)
{
    const char *colon = strrchr(name, ':');
    size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;

    return digits && !strcmp(colon + 1 + digits, ")") && strstr(name, " (") ? colon : NULL;
}

/* Only a script's name keeps its file. */
static void cut_line(struct out *name, struct frame_text *text, const char *line)
{
    bool is_script = *text->runtime && text->kind == FRAME_USER;
    const char *end = line;

    while (!is_script && end > text->function && strncmp(end, " (", 2) != 0)
        end--;
    out_bytes(name, text->function, (size_t)(end - text->function));
    out_str(name, is_script ? ")" : "");
    text->function = out_string(name);
}

/* NULL if the frame has a name, or there is still none to be had. */
static const char *find_late_name(struct rewriter *rewriter, const struct frame_text *text)
{
    if (!*text->build_id || !text->address || *text->function != '[')
        return NULL;
    if (!rewriter->late_names) {
        rewriter->late_names = late_names_new();
        rewriter->looked_ns = clock_read_ns(CLOCK_MONOTONIC);
        if (!rewriter->late_names)
            return NULL;
        if (rewriter->options.patience_ns)
            late_names_limit_wait(rewriter->late_names, rewriter->options.patience_ns);
    }
    return late_names_find(rewriter->late_names, text->build_id, text->module, text->address);
}

static uint32_t rewrite_frame(struct rewriter *rewriter, struct stacks *stacks, uint32_t frame)
{
    struct frame_text text = stacks_frame_text(stacks, frame);
    const char *line = line_in_name(text.function);
    const char *late_name = find_late_name(rewriter, &text);
    struct out *name = &rewriter->name;

    name->size_bytes = 0;
    rewriter->has_seen_frames = true;
    rewriter->has_seen_lines |= text.line || line;
    if (late_name) {
        text.function = late_name;
        text.address = 0;
    } else if (rewriter->options.hides_runtimes && *text.runtime) {
        out_printf(name, "[%s]", text.runtime);
        text = (struct frame_text){
            .function = out_string(name), .runtime = text.runtime, .kind = FRAME_MARKER};
    } else if (rewriter->options.lines == LINES_HIDDEN && (text.line || line)) {
        text.line = 0;
        if (line)
            cut_line(name, &text, line);
    } else {
        return frame;
    }
    return name->error ? 0 : stacks_add_frame_text(stacks, &text);
}

static uint32_t rewrite_stack(struct rewriter *rewriter, struct stacks *stacks, uint32_t stack)
{
    size_t depth, kept = 0;
    const uint32_t *frames = stacks_stack(stacks, stack, &depth);
    bool has_changed = false;

    if (ARRAY_RESERVE(rewriter->path, rewriter->path_capacity, depth + 1))
        return 0;
    for (size_t i = 0; i < depth; i++) {
        if (frames[i] >= rewriter->frame_capacity &&
            ARRAY_RESERVE(rewriter->frames, rewriter->frame_capacity, (size_t)frames[i] + 1))
            return 0;

        uint32_t *frame = &rewriter->frames[frames[i]];
        if (!*frame && !(*frame = rewrite_frame(rewriter, stacks, frames[i])))
            return 0;
        has_changed |= *frame != frames[i];
        /* A run of a runtime's frames becomes one. */
        if (*frame == frames[i] || !kept || rewriter->path[kept - 1] != *frame ||
            stacks_frame(stacks, *frame)->kind != FRAME_MARKER)
            rewriter->path[kept++] = *frame;
    }
    return has_changed ? stacks_add_stack(stacks, rewriter->path, kept) : stack;
}

int rewriter_apply(struct rewriter *rewriter, struct stacks *stacks, uint32_t *stack)
{
    if (!rewriter || !*stack)
        return 0;
    if (ARRAY_RESERVE(rewriter->stacks, rewriter->stack_capacity, (size_t)*stack + 1))
        return log_no_memory();
    if (!rewriter->stacks[*stack])
        rewriter->stacks[*stack] = rewrite_stack(rewriter, stacks, *stack);
    *stack = rewriter->stacks[*stack];
    return *stack ? 0 : log_no_memory();
}

int rewriter_copy_profile(struct rewriter *rewriter, const struct profile *profile,
                          struct profile **copy)
{
    int error = (*copy = profile_new_like(profile, profile->stacks)) ? 0 : log_no_memory();

    for (size_t i = 0; !error && i < profile->count; i++) {
        struct profile_entry entry = profile->entries[i];

        error = rewriter_apply(rewriter, profile->stacks, &entry.stack);
        if (!error && profile_add(*copy, entry.thread_name, entry.stack, entry.value))
            error = log_no_memory();
    }
    return error;
}
