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
    for (size_t i = 0; i < WAIT_HOPS; i++)
        explanation->wakers[i].stack.size_bytes = explanation->wakers[i].slept_in.size_bytes = 0;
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
