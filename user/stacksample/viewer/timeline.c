#include "stacksample/viewer/timeline.h"

#include <errno.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/util.h"

/* A fraction of `size`, spread evenly by the golden ratio; one recording always gives one page. */
static uint64_t draw_below(struct timeline *timeline, uint64_t size)
{
    timeline->draws += UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)((unsigned __int128)timeline->draws * size >> 64);
}

/*
 * Systematic sampling of one slice, written at `to`, which is not after `from`. The light entries
 * are laid end to end and cut in equal shares; whichever lies under a mark takes that mark's share.
 */
static size_t thin(struct timeline *timeline, struct timeline_entry *to,
                   const struct timeline_entry *from, size_t count)
{
    uint64_t total_ns = 0, light_ns = 0, marks = timeline->most_per_slice;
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
    uint64_t mark_ns = draw_below(timeline, share_ns), passed_ns = 0, owed_ns = light_ns;
    struct timeline_entry *last_drawn = NULL;
    for (size_t i = 0; i < count; i++) {
        struct timeline_entry entry = from[i];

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

static void thin_from(struct timeline *timeline, size_t start)
{
    struct timeline_entry *entries = timeline->entries;
    size_t kept = start;

    for (size_t end = start; start < timeline->count; start = end) {
        while (end < timeline->count && entries[end].slice == entries[start].slice)
            end++;
        kept += thin(timeline, entries + kept, entries + start, end - start);
    }
    timeline->count = kept;
}

static void end_slice(struct timeline *timeline)
{
    if (timeline->count == timeline->slice_start)
        return;

    /* Room is left for every slice to come, so that nothing is thinned twice. */
    size_t to_come = timeline->slice_count - timeline->entries[timeline->slice_start].slice - 1;
    timeline->slices_used++;
    if (timeline->most_per_slice) {
        thin_from(timeline, timeline->slice_start);
    } else if (timeline->count > timeline->most_entries) {
        timeline->most_per_slice =
            max_u64(1, timeline->most_entries / (timeline->slices_used + to_come));
        thin_from(timeline, 0);
    }
    timeline->slice_start = timeline->count;
}

int timeline_add(struct timeline *timeline, const struct timeline_entry *entry)
{
    if (timeline->count > timeline->slice_start &&
        entry->slice != timeline->entries[timeline->slice_start].slice)
        end_slice(timeline);
    if (timeline->count == timeline->capacity &&
        ARRAY_RESERVE(timeline->entries, timeline->capacity, timeline->count + 1))
        return -ENOMEM;
    timeline->entries[timeline->count++] = *entry;
    return 0;
}

void timeline_finish(struct timeline *timeline)
{
    end_slice(timeline);
}

void timeline_free(struct timeline *timeline)
{
    free(timeline->entries);
}
