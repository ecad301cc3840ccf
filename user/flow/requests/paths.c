#include "flow/requests/paths.h"

#include "core/escape.h"

#define SHOWN_FRAMES 5
/* Above this width a path is cut down to fewer frames. */
#define SHOWN_BYTES 80
#define FEWER_FRAMES 3
/* A path goes on into a callee that has this share of the time that no other path has. */
#define CALLEE_PERCENT 30
#define NATIVE_PERCENT 70

static bool has_suffix(const char *name, enum frame_kind kind)
{
    size_t length = strlen(name), suffix_length = strlen(frame_suffix(kind));

    return length > suffix_length && !strcmp(name + length - suffix_length, frame_suffix(kind));
}

/* By the name alone, since a saved trace has no more: "total (shop.py)", "Cart.total_[j]". */
static bool is_of_runtime(const char *name)
{
    const char *file = strstr(name, " (");

    return has_suffix(name, FRAME_JIT) || (file && name[strlen(name) - 1] == ')') ||
           (has_suffix(name, FRAME_INLINED) && !file && strchr(name, '.'));
}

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

static struct call_path heaviest_path(const struct shown_stack **stacks, size_t count)
{
    struct call_path path = {0}, in_runtime = {0}, callee;
    uint64_t all_ns = 0;

    for (size_t i = 0; i < count; i++)
        all_ns += stacks[i]->ns;
    while ((callee = heaviest_callee(stacks, count, &path)).ns &&
           (!path.ns || callee.ns >= all_ns / 100 * CALLEE_PERCENT)) {
        if (is_of_runtime(callee.names + path.size_bytes))
            in_runtime = callee;
        path = callee;
    }
    /* A script's function is not split by the parts of the interpreter that run it. */
    return path.ns < in_runtime.ns / 100 * NATIVE_PERCENT ? in_runtime : path;
}

size_t paths_find_on_cpu(const struct shown_request *shown, struct call_path *paths, size_t most)
{
    const struct shown_stack *left[REQUEST_MAX_STACKS];
    size_t count = 0, path_count = 0;

    for (size_t i = 0; i < shown->stack_count; i++)
        if (shown->stacks[i].kind == REQUEST_STACK_CPU)
            left[count++] = &shown->stacks[i];
    while (count && path_count < most) {
        struct call_path path = heaviest_path(left, count);
        size_t kept = 0;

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

void path_write(struct out *out, const struct call_path *path)
{
    const char *end = path->names + path->size_bytes, *last[SHOWN_FRAMES];
    bool has_runtime = false;
    size_t count = 0, width = 0;

    for (const char *name = path->names; name < end; name += strlen(name) + 1)
        has_runtime |= is_of_runtime(name);
    for (const char *name = path->names; name < end; name += strlen(name) + 1)
        if (!has_runtime || is_of_runtime(name) || name + strlen(name) + 1 == end)
            last[count++ % SHOWN_FRAMES] = name;

    size_t first = count;
    for (; first && count - first < SHOWN_FRAMES; first--) {
        width += strlen(last[(first - 1) % SHOWN_FRAMES]) + strlen(" > ");
        if (width > SHOWN_BYTES && count - first >= FEWER_FRAMES)
            break;
    }
    out_str(out, first ? "..." : "");
    for (size_t i = first; i < count; i++) {
        out_str(out, i ? " > " : "");
        escape_text(out, last[i % SHOWN_FRAMES], strlen(last[i % SHOWN_FRAMES]));
    }
}
