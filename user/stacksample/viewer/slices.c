#include "stacksample/viewer/slices.h"

#include <errno.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/util.h"

/* A fraction of `size`, spread evenly by the golden ratio; one recording always gives one page. */
static uint64_t draw_below(struct slices *slices, uint64_t size)
{
    slices->draws += UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)((unsigned __int128)slices->draws * size >> 64);
}

/*
 * Systematic sampling of one slice, written at `to`, which is not after `from`. The light entries
 * are laid end to end and cut in equal shares; whichever lies under a mark takes that mark's share.
 */
static size_t thin(struct slices *slices, struct slice_entry *to, const struct slice_entry *from,
                   size_t count)
{
    uint64_t total_ns = 0, light_ns = 0, marks = slices->most_per_slice;
    size_t kept = 0;

    for (size_t i = 0; i < count; i++)
        total_ns += from[i].weight_ns;

    uint64_t heavy_ns = count > marks ? total_ns / marks + 1 : 0;
    for (size_t i = 0; heavy_ns && i < count; i++) {
        if (from[i].weight_ns >= heavy_ns)
            marks--;
        else
            light_ns += from[i].weight_ns;
    }

    uint64_t share_ns = light_ns && marks ? (light_ns + marks - 1) / marks : 1;
    uint64_t mark_ns = draw_below(slices, share_ns), passed_ns = 0, owed_ns = light_ns;
    struct slice_entry *last_drawn = NULL;
    for (size_t i = 0; i < count; i++) {
        struct slice_entry entry = from[i];

        if (entry.weight_ns < heavy_ns) {
            passed_ns += entry.weight_ns;
            for (entry.weight_ns = 0; mark_ns < passed_ns; mark_ns += share_ns)
                entry.weight_ns += share_ns;
            entry.weight_ns = min_u64(entry.weight_ns, owed_ns);
            owed_ns -= entry.weight_ns;
            if (!entry.weight_ns)
                continue;
            last_drawn = &to[kept];
        }
        to[kept++] = entry;
    }
    if (last_drawn)
        last_drawn->weight_ns += owed_ns;
    return kept;
}

static void thin_from(struct slices *slices, size_t start)
{
    struct slice_entry *entries = slices->entries;
    size_t kept = start;

    for (size_t end = start; start < slices->count; start = end) {
        while (end < slices->count && entries[end].slice == entries[start].slice)
            end++;
        kept += thin(slices, entries + kept, entries + start, end - start);
    }
    slices->count = kept;
}

static void end_slice(struct slices *slices)
{
    if (slices->count == slices->slice_start)
        return;

    /* Room is left for every slice to come, so that nothing is thinned twice. */
    size_t to_come = slices->slice_count - slices->entries[slices->slice_start].slice - 1;
    slices->slices_used++;
    if (slices->most_per_slice) {
        thin_from(slices, slices->slice_start);
    } else if (slices->count > slices->most_entries) {
        slices->most_per_slice = max_u64(1, slices->most_entries / (slices->slices_used + to_come));
        thin_from(slices, 0);
    }
    slices->slice_start = slices->count;
}

int slices_add(struct slices *slices, const struct slice_entry *entry)
{
    if (slices->count > slices->slice_start &&
        entry->slice != slices->entries[slices->slice_start].slice)
        end_slice(slices);
    if (slices->count == slices->capacity &&
        ARRAY_RESERVE(slices->entries, slices->capacity, slices->count + 1))
        return -ENOMEM;
    slices->entries[slices->count++] = *entry;
    return 0;
}

void slices_finish(struct slices *slices)
{
    end_slice(slices);
}

void slices_free(struct slices *slices)
{
    free(slices->entries);
}
