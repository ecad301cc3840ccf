#include "process/space.h"

#include <errno.h>
#include <stdlib.h>

#include "core/array.h"

static size_t first_ending_after(const struct space *space, uint64_t address)
{
    return ARRAY_FIRST_ABOVE(space->regions, space->count, end, address);
}

const struct code_region *space_find(const struct space *space, uint64_t address)
{
    size_t at = first_ending_after(space, address);

    return at < space->count && space->regions[at].start <= address ? &space->regions[at] : NULL;
}

static struct code_region part_of(const struct code_region *region, uint64_t start, uint64_t end)
{
    mapped_file_hold(region->file);
    return (struct code_region){start, end, region->offset + start - region->start, region->file,
                                region->is_no_copy};
}

int space_add(struct space *space, struct code_region region)
{
    if (ARRAY_RESERVE(space->regions, space->capacity, space->count + 2)) {
        mapped_file_release(region.file);
        return -ENOMEM;
    }

    struct code_region *all = space->regions, pieces[3];
    size_t first = first_ending_after(space, region.start), last = first, count = 0;
    while (last < space->count && all[last].start < region.end)
        last++;
    if (first < last && all[first].start < region.start)
        pieces[count++] = part_of(&all[first], all[first].start, region.start);
    pieces[count++] = region;
    if (first < last && all[last - 1].end > region.end)
        pieces[count++] = part_of(&all[last - 1], region.end, all[last - 1].end);

    for (size_t i = first; i < last; i++)
        mapped_file_release(all[i].file);
    memmove(all + first + count, all + last, (space->count - last) * sizeof(*all));
    memcpy(all + first, pieces, count * sizeof(*all));
    space->count = space->count - (last - first) + count;
    return 0;
}

int space_copy(struct space *empty, const struct space *from)
{
    if (ARRAY_RESERVE(empty->regions, empty->capacity, from->count))
        return -ENOMEM;
    for (; empty->count < from->count; empty->count++) {
        empty->regions[empty->count] = from->regions[empty->count];
        mapped_file_hold(from->regions[empty->count].file);
    }
    return 0;
}

void space_clear(struct space *space)
{
    for (size_t i = 0; i < space->count; i++)
        mapped_file_release(space->regions[i].file);
    free(space->regions);
    *space = (struct space){0};
}
