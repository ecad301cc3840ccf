/*
 * Stacks merged into one tree, for drawing. Nodes are in preorder, with siblings by name; node 0 is
 * the root, and a thread's name is the outermost frame.
 */
#pragma once

#include "profile/profile.h"

/* `serve` sends these numbers, and the page's tree.js has them too. */
enum label_kind {
    LABEL_USER,
    LABEL_KERNEL,
    LABEL_JIT,
    LABEL_INLINED,
    LABEL_MARKER,
    LABEL_THREAD,
    LABEL_SCRIPT,
};

/* Frames of one name and kind share a label, whatever object they are in. */
struct calltree_label {
    const char *text; /* fit to print, with its _[k] and so on */
    enum label_kind kind;
    uint32_t frame; /* the first one seen; 0 for a thread */
};

struct calltree_node {
    uint32_t label, depth;
};

struct calltree_path {
    uint32_t thread_name, stack;
};

/* Read its fields freely. */
struct calltree {
    const struct stacks *stacks; /* borrowed */
    struct calltree_label *labels;
    size_t label_count;
    struct calltree_node *nodes;
    size_t node_count;
    uint32_t *node_of_path; /* where each of the paths that it was made from ends */
    struct intern *texts;
};

/* NULL when memory is short. */
struct calltree *calltree_new(const struct stacks *stacks, const struct calltree_path *paths,
                              size_t count);
/* The paths are the entries of `first`, then those of `second`, which may be NULL. */
struct calltree *calltree_of_profiles(const struct profile *first, const struct profile *second);
void calltree_free(struct calltree *tree);
