#include "stacksample/viewer/dots.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "core/array.h"

#define COLUMNS 100
#define ROWS_PER_DOUBLING 2

static int compare_durations(const void *left, const void *right)
{
    const struct dot *a = left, *b = right;

    return a->duration_ns != b->duration_ns ? compare_u64(b->duration_ns, a->duration_ns)
                                            : compare_u64(a->id, b->id);
}

static int compare_cells(const void *left, const void *right)
{
    const struct dot *a = left, *b = right;

    return a->cell != b->cell ? compare_u64(a->cell, b->cell) : compare_durations(a, b);
}

static int compare_ranks(const void *left, const void *right)
{
    const struct dot *a = left, *b = right;

    return a->rank != b->rank ? compare_u64(a->rank, b->rank) : compare_durations(a, b);
}

static void thin_dots(struct dots *dots)
{
    struct dot *list = dots->list;

    if (dots->count <= dots->most)
        return;
    qsort(list, dots->count, sizeof(*list), compare_cells);
    for (size_t i = 0; i < dots->count; i++)
        list[i].rank = i && list[i].cell == list[i - 1].cell ? list[i - 1].rank + 1 : 0;
    qsort(list, dots->count, sizeof(*list), compare_ranks);
    dots->count = dots->most;
}

static uint32_t cell_of(const struct dots *dots, const struct dot *dot)
{
    if (dots->from_ns >= dots->to_ns)
        return 0;

    double across = ((double)dot->unix_ns - (double)dots->from_ns) /
                    ((double)dots->to_ns - (double)dots->from_ns);
    uint32_t column = (uint32_t)(COLUMNS * fmin(1, fmax(0, across)));
    uint32_t row = (uint32_t)(ROWS_PER_DOUBLING * log2(1 + (double)dot->duration_ns));

    return (row * (COLUMNS + 1) + column) * 2 + dot->is_error;
}

int dots_add(struct dots *dots, const struct dot *dot)
{
    if (dots->count >= 4 * dots->most)
        thin_dots(dots);
    if (ARRAY_RESERVE(dots->list, dots->capacity, dots->count + 1))
        return -ENOMEM;
    dots->list[dots->count] = *dot;
    dots->list[dots->count++].cell = cell_of(dots, dot);
    dots->seen++;
    return 0;
}

void dots_finish(struct dots *dots)
{
    thin_dots(dots);
    if (dots->count)
        qsort(dots->list, dots->count, sizeof(*dots->list), compare_durations);
}
