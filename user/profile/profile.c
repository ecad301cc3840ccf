#include "profile/profile.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/array.h"
#include "core/table.h"

const char *const mode_names[MODE_COUNT + 1] = {"cpu", "offcpu", "stall", "wall", NULL};

struct profile *profile_new(struct stacks *stacks, enum sample_mode mode, unsigned hertz)
{
    struct profile *profile = malloc(sizeof(*profile));

    if (!profile)
        return NULL;
    *profile = (struct profile){.stacks = stacks, .mode = mode, .hertz = hertz};
    if (!hertz) {
        profile->unit = PROFILE_COUNTS;
    } else if (mode == MODE_OFFCPU || mode == MODE_STALL) {
        profile->unit = PROFILE_MICROSECONDS;
        profile->unit_ns = NS_PER_US;
    } else {
        profile->unit = PROFILE_SAMPLES;
        profile->unit_ns = NS_PER_SEC / hertz;
    }
    profile->index = table_new(2 * sizeof(uint32_t), sizeof(size_t));
    if (profile->index)
        return profile;
    free(profile);
    return NULL;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    table_free(profile->index);
    free(profile->entries);
    free(profile);
}

int profile_add(struct profile *profile, uint32_t thread_name, uint32_t stack, double value)
{
    uint32_t key[2] = {thread_name, stack};
    size_t *number = table_insert(profile->index, key);

    if (!number)
        return -ENOMEM;
    if (!*number) {
        if (ARRAY_RESERVE(profile->entries, profile->capacity, profile->count + 1))
            return -ENOMEM;
        profile->entries[profile->count] = (struct profile_entry){thread_name, stack, 0};
        *number = ++profile->count;
    }
    profile->entries[*number - 1].value += value;
    profile->total += value;
    return 0;
}

const char *profile_unit_name(const struct profile *profile)
{
    static const char *const names[] = {"samples", "microseconds", "counts"};

    return names[profile->unit];
}

struct function_sum {
    struct profile_function function;
    size_t last_entry; /* counted from 1 */
};

static int add_functions(const struct profile *profile, size_t entry, struct table *sums)
{
    double value = profile->entries[entry].value;
    size_t depth;
    const uint32_t *frames = stacks_stack(profile->stacks, profile->entries[entry].stack, &depth);
    bool has_self = false;

    while (depth--) {
        const struct frame *frame = stacks_frame(profile->stacks, frames[depth]);
        uint32_t key[2] = {frame->name, frame->kind};
        struct function_sum *sum = table_insert(sums, key);

        if (!sum)
            return -ENOMEM;
        if (!sum->last_entry)
            sum->function =
                (struct profile_function){frame->name, frame->kind, frame->module, 0, 0};
        if (sum->last_entry != entry + 1)
            sum->function.total += value;
        if (!has_self)
            sum->function.self += value;
        sum->last_entry = entry + 1;
        has_self = true;
    }
    return 0;
}

static int compare_functions(const void *left, const void *right, void *stacks)
{
    const struct profile_function *a = left, *b = right;

    if (a->self != b->self)
        return a->self < b->self ? 1 : -1;
    if (a->total != b->total)
        return a->total < b->total ? 1 : -1;

    int order = strcmp(stacks_name(stacks, a->name), stacks_name(stacks, b->name));
    return order ? order : compare_u64(a->kind, b->kind);
}

int profile_functions(const struct profile *profile, struct profile_function **functions,
                      size_t *count)
{
    struct table *sums = table_new(2 * sizeof(uint32_t), sizeof(struct function_sum));
    int error = sums ? 0 : -ENOMEM;

    *functions = NULL;
    *count = 0;
    for (size_t i = 0; !error && i < profile->count; i++)
        error = add_functions(profile, i, sums);
    if (!error && !(*functions = calloc(table_count(sums) + 1, sizeof(**functions))))
        error = -ENOMEM;
    if (!error) {
        for (struct table_cursor at = {0}; table_next(sums, &at);)
            (*functions)[(*count)++] = ((struct function_sum *)at.value)->function;
        qsort_r(*functions, *count, sizeof(**functions), compare_functions, profile->stacks);
    }
    table_free(sums);
    return error;
}
