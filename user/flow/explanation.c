#include "flow/explanation.h"

#include <stdlib.h>

struct explanation *explanation_new(void)
{
    struct explanation *explanation = calloc(1, sizeof(*explanation));

    if (!explanation)
        return NULL;
    explanation->stack = OUT_MEMORY;
    for (size_t i = 0; i < WAIT_HOPS; i++)
        explanation->wakers[i].stack = explanation->wakers[i].slept_in = OUT_MEMORY;
    return explanation;
}

void explanation_clear(struct explanation *explanation)
{
    explanation->stack.size_bytes = explanation->waker_count = 0;
    explanation->has_times = false;
    explanation->times = (struct wait_sums){0};
    for (size_t i = 0; i < WAIT_HOPS; i++)
        explanation->wakers[i].stack.size_bytes = explanation->wakers[i].slept_in.size_bytes = 0;
}

static void append(struct out *to, const struct out *from)
{
    if (from->size_bytes)
        out_bytes(to, from->data, from->size_bytes);
}

void explanation_copy(struct explanation *to, const struct explanation *from, bool with_stacks)
{
    explanation_clear(to);
    to->has_times = from->has_times;
    to->times = from->times;
    to->waker_count = from->waker_count;
    if (with_stacks)
        append(&to->stack, &from->stack);
    for (size_t i = 0; i < from->waker_count; i++) {
        struct waker *waker = &to->wakers[i], copy = from->wakers[i];

        copy.stack = waker->stack;
        copy.slept_in = waker->slept_in;
        *waker = copy;
        append(&waker->slept_in, &from->wakers[i].slept_in);
        if (with_stacks)
            append(&waker->stack, &from->wakers[i].stack);
    }
}

void explanation_free(struct explanation *explanation)
{
    if (!explanation)
        return;
    out_free(&explanation->stack);
    for (size_t i = 0; i < WAIT_HOPS; i++) {
        out_free(&explanation->wakers[i].stack);
        out_free(&explanation->wakers[i].slept_in);
    }
    free(explanation);
}
