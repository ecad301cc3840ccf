#include "export/calltree.h"

#include <errno.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/escape.h"
#include "core/intern.h"

/* Sorting the paths puts them in preorder, and each then adds the nodes that the last one lacks. */
struct builder {
    struct calltree *tree;
    size_t label_capacity, node_capacity;
    uint32_t *label_of_frame;
    size_t frame_capacity;
    uint32_t *steps; /* the labels of every path, end to end */
    size_t step_count, step_capacity;
    size_t *starts; /* of each path in `steps`, and the end of the last */
    struct out scratch;
};

/* The label's number, or -ENOMEM. */
static int64_t add_label(struct builder *builder, const char *name, uint32_t frame)
{
    static const enum label_kind kinds[FRAME_KIND_COUNT] = {
        [FRAME_USER] = LABEL_USER,     [FRAME_KERNEL] = LABEL_KERNEL,
        [FRAME_JIT] = LABEL_JIT,       [FRAME_INLINED] = LABEL_INLINED,
        [FRAME_MARKER] = LABEL_MARKER, [FRAME_SCRIPT] = LABEL_SCRIPT,
    };
    struct calltree *tree = builder->tree;
    enum frame_kind frame_kind = stacks_frame(tree->stacks, frame)->kind;
    enum label_kind kind = frame ? kinds[frame_kind] : LABEL_THREAD;
    struct out *key = &builder->scratch;

    if (!*name)
        name = "[unknown]";
    key->size_bytes = 0;
    out_char(key, (char)('0' + kind));
    escape_text(key, name, strlen(name));
    out_str(key, frame_suffix(frame_kind));

    uint32_t id = key->error ? 0 : intern_bytes(tree->texts, key->data, key->size_bytes);
    if (!id || ARRAY_RESERVE(tree->labels, builder->label_capacity, (size_t)id + 1))
        return -ENOMEM;
    if (id == tree->label_count) {
        const char *text = intern_get(tree->texts, id, NULL);

        tree->labels[tree->label_count++] = (struct calltree_label){text + 1, kind, frame};
    }
    return id;
}

static int64_t frame_label(struct builder *builder, uint32_t id)
{
    if (id < builder->frame_capacity && builder->label_of_frame[id])
        return builder->label_of_frame[id];

    const struct stacks *stacks = builder->tree->stacks;
    int64_t label = add_label(builder, stacks_name(stacks, stacks_frame(stacks, id)->name), id);

    if (label < 0 ||
        ARRAY_RESERVE(builder->label_of_frame, builder->frame_capacity, (size_t)id + 1))
        return -ENOMEM;
    builder->label_of_frame[id] = (uint32_t)label;
    return label;
}

static int add_steps(struct builder *builder, const struct calltree_path *path)
{
    const struct stacks *stacks = builder->tree->stacks;
    size_t depth;
    const uint32_t *frames = stacks_stack(stacks, path->stack, &depth);
    int64_t label = 0;

    if (ARRAY_RESERVE(builder->steps, builder->step_capacity, builder->step_count + depth + 1))
        return -ENOMEM;
    if (path->thread_name || !depth) {
        label = add_label(builder, stacks_name(stacks, path->thread_name), 0);
        builder->steps[builder->step_count++] = (uint32_t)label;
    }
    for (size_t i = 0; label >= 0 && i < depth; i++) {
        label = frame_label(builder, frames[i]);
        builder->steps[builder->step_count++] = (uint32_t)label;
    }
    return label < 0 ? -ENOMEM : 0;
}

static size_t path_depth(const struct builder *builder, uint32_t path)
{
    return builder->starts[path + 1] - builder->starts[path];
}

static size_t shared_depth(const struct builder *builder, uint32_t a, uint32_t b)
{
    const uint32_t *left = builder->steps + builder->starts[a];
    const uint32_t *right = builder->steps + builder->starts[b];
    size_t most = min_u64(path_depth(builder, a), path_depth(builder, b)), depth = 0;

    while (depth < most && left[depth] == right[depth])
        depth++;
    return depth;
}

static int compare_paths(const void *left, const void *right, void *context)
{
    const struct builder *builder = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    size_t depth = shared_depth(builder, a, b);

    if (depth == path_depth(builder, a) || depth == path_depth(builder, b))
        return compare_u64(path_depth(builder, a), path_depth(builder, b));

    const struct calltree_label *labels = builder->tree->labels;
    const struct calltree_label *first = &labels[builder->steps[builder->starts[a] + depth]];
    const struct calltree_label *second = &labels[builder->steps[builder->starts[b] + depth]];
    int order = strcmp(first->text, second->text);

    return order ? order : compare_u64(first->kind, second->kind);
}

static int add_nodes(struct builder *builder, const uint32_t *order, size_t count)
{
    struct calltree *tree = builder->tree;

    for (size_t i = 0; i < count; i++) {
        const uint32_t *steps = builder->steps + builder->starts[order[i]];
        size_t end = path_depth(builder, order[i]);

        if (tree->node_count + end > UINT32_MAX ||
            ARRAY_RESERVE(tree->nodes, builder->node_capacity, tree->node_count + end))
            return -ENOMEM;
        for (size_t at = i ? shared_depth(builder, order[i - 1], order[i]) : 0; at < end; at++)
            tree->nodes[tree->node_count++] = (struct calltree_node){steps[at], (uint32_t)at + 1};
        tree->node_of_path[order[i]] = (uint32_t)tree->node_count - 1;
    }
    return 0;
}

static int build(struct builder *builder, const struct calltree_path *paths, uint32_t *order,
                 size_t count)
{
    struct calltree *tree = builder->tree;

    if (ARRAY_RESERVE(tree->labels, builder->label_capacity, 1) ||
        ARRAY_RESERVE(tree->nodes, builder->node_capacity, 1))
        return -ENOMEM;
    tree->labels[0] = (struct calltree_label){.text = "all", .kind = LABEL_THREAD};
    tree->label_count = tree->node_count = 1;

    for (size_t i = 0; i < count; i++) {
        if (add_steps(builder, &paths[i]))
            return -ENOMEM;
        builder->starts[i + 1] = builder->step_count;
        order[i] = (uint32_t)i;
    }
    qsort_r(order, count, sizeof(*order), compare_paths, builder);
    return add_nodes(builder, order, count);
}

struct calltree *calltree_new(const struct stacks *stacks, const struct calltree_path *paths,
                              size_t count)
{
    struct calltree *tree = calloc(1, sizeof(*tree));

    if (!tree)
        return NULL;
    tree->stacks = stacks;
    tree->texts = intern_new();
    tree->node_of_path = calloc(count + 1, sizeof(*tree->node_of_path));

    struct builder builder = {.tree = tree, .scratch = OUT_MEMORY};
    uint32_t *order = calloc(count + 1, sizeof(*order));
    size_t *starts = calloc(count + 1, sizeof(*starts));

    builder.starts = starts;
    if (!tree->texts || !tree->node_of_path || !order || !starts ||
        build(&builder, paths, order, count)) {
        calltree_free(tree);
        tree = NULL;
    }
    free(order);
    free(starts);
    free(builder.steps);
    free(builder.label_of_frame);
    out_free(&builder.scratch);
    return tree;
}

struct calltree *calltree_of_profiles(const struct profile *first, const struct profile *second)
{
    size_t count = first->count + (second ? second->count : 0);
    struct calltree_path *paths = calloc(count + 1, sizeof(*paths));

    if (!paths)
        return NULL;
    for (size_t i = 0; i < first->count; i++)
        paths[i] = (struct calltree_path){first->entries[i].thread_name, first->entries[i].stack};
    for (size_t i = 0; second && i < second->count; i++)
        paths[first->count + i] =
            (struct calltree_path){second->entries[i].thread_name, second->entries[i].stack};

    struct calltree *tree = calltree_new(first->stacks, paths, count);
    free(paths);
    return tree;
}

void calltree_free(struct calltree *tree)
{
    if (!tree)
        return;
    free(tree->labels);
    free(tree->nodes);
    free(tree->node_of_path);
    intern_free(tree->texts);
    free(tree);
}
