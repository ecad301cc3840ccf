#include "flow/requests/paths.h"

#include "core/escape.h"

#define SHOWN_FRAMES 5
/* A path goes on into a callee that has this share of its time. */
#define CALLEE_PERCENT 34

static bool is_under(const struct shown_stack *stack, const struct call_path *path)
{
    return stack->names.size_bytes >= path->size_bytes &&
           (!path->size_bytes || !memcmp(stack->names.data, path->names, path->size_bytes));
}

static struct call_path heaviest_callee(const struct shown_stack **stacks, size_t count,
                                        const struct call_path *path)
{
    struct call_path best = {0};
    bool is_weighed[REQUEST_MAX_STACKS] = {false};

    for (size_t i = 0; i < count; i++) {
        const struct out *names = &stacks[i]->names;

        if (is_weighed[i] || names->size_bytes <= path->size_bytes || !is_under(stacks[i], path))
            continue;

        struct call_path callee = {
            names->data, path->size_bytes + strlen(names->data + path->size_bytes) + 1, 0};
        for (size_t j = i; j < count; j++) {
            if (!is_weighed[j] && is_under(stacks[j], &callee)) {
                is_weighed[j] = true;
                callee.ns += stacks[j]->ns;
            }
        }
        if (callee.ns > best.ns)
            best = callee;
    }
    return best;
}

size_t paths_find_on_cpu(const struct shown_request *shown, struct call_path *paths, size_t most)
{
    const struct shown_stack *left[REQUEST_MAX_STACKS];
    size_t count = 0, path_count = 0;

    for (size_t i = 0; i < shown->stack_count; i++)
        if (shown->stacks[i].kind == REQUEST_STACK_CPU)
            left[count++] = &shown->stacks[i];
    while (count && path_count < most) {
        struct call_path path = {0}, callee;
        size_t kept = 0;

        while ((callee = heaviest_callee(left, count, &path)).ns &&
               callee.ns >= path.ns / 100 * CALLEE_PERCENT)
            path = callee;
        if (!path.ns)
            break;
        paths[path_count++] = path;
        for (size_t i = 0; i < count; i++)
            if (!is_under(left[i], &path))
                left[kept++] = left[i];
        count = kept;
    }
    return path_count;
}

/* By the name alone, since a saved trace has no more: "total (shop.py)", "Cart.total_[j]". */
static bool is_of_runtime(const char *name)
{
    size_t length = strlen(name);

    return length > 4 && ((name[length - 1] == ')' && strstr(name, " (")) ||
                          !strcmp(name + length - 4, frame_suffix(FRAME_JIT)) ||
                          !strcmp(name + length - 4, frame_suffix(FRAME_INLINED)));
}

void path_write(struct out *out, const struct call_path *path)
{
    const char *end = path->names + path->size_bytes, *last[SHOWN_FRAMES];
    bool has_runtime = false;
    size_t count = 0;

    for (const char *name = path->names; name < end; name += strlen(name) + 1)
        has_runtime |= is_of_runtime(name);
    for (const char *name = path->names; name < end; name += strlen(name) + 1)
        if (!has_runtime || is_of_runtime(name) || name + strlen(name) + 1 == end)
            last[count++ % SHOWN_FRAMES] = name;
    out_str(out, count > SHOWN_FRAMES ? "..." : "");
    for (size_t i = count - min_u64(count, SHOWN_FRAMES); i < count; i++) {
        out_str(out, i ? " > " : "");
        escape_text(out, last[i % SHOWN_FRAMES], strlen(last[i % SHOWN_FRAMES]));
    }
}
