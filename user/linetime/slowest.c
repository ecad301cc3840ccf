#include "linetime/slowest.h"

#include <stdlib.h>

static int slowest_first(const void *left, const void *right)
{
    const struct slow_step *a = left, *b = right;
    int order = compare_u64(b->duration_ns, a->duration_ns);

    return order ? order : compare_u64(a->number, b->number);
}

static size_t sift_up(struct slow_step *heap, size_t hole, const struct slow_step *step)
{
    for (; hole && slowest_first(step, &heap[(hole - 1) / 2]) > 0; hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    return hole;
}

static size_t sift_down(struct slow_step *heap, size_t count, const struct slow_step *step)
{
    size_t hole = 0;

    for (size_t child = 1; child < count; child = 2 * hole + 1) {
        child += child + 1 < count && slowest_first(&heap[child + 1], &heap[child]) > 0;
        if (slowest_first(&heap[child], step) < 0)
            break;
        heap[hole] = heap[child];
        hole = child;
    }
    return hole;
}

struct out *slowest_add(struct slowest *slowest, uint64_t duration_ns, uint64_t number)
{
    struct slow_step step = {duration_ns, number, OUT_MEMORY};
    size_t hole;

    if (!slowest->heap && !(slowest->heap = calloc(slowest->limit, sizeof(step))))
        return NULL;
    if (slowest->count < slowest->limit) {
        hole = sift_up(slowest->heap, slowest->count++, &step);
    } else {
        step.text = slowest->heap[0].text;
        step.text.size_bytes = 0;
        hole = sift_down(slowest->heap, slowest->count, &step);
    }
    slowest->heap[hole] = step;
    return &slowest->heap[hole].text;
}

void slowest_sort(struct slowest *slowest)
{
    if (slowest->count)
        qsort(slowest->heap, slowest->count, sizeof(*slowest->heap), slowest_first);
}

void slowest_release(struct slowest *slowest)
{
    while (slowest->count)
        out_free(&slowest->heap[--slowest->count].text);
    free(slowest->heap);
    slowest->heap = NULL;
}
