#include "profile/profile.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/array.h"
#include "core/table.h"
#include "core/units.h"

#define THOUSANDTHS 1000

struct profile *profile_new_like(const struct profile *model, struct stacks *stacks)
{
    struct profile *profile = malloc(sizeof(*profile));

    if (!profile)
        return NULL;
    *profile = *model;
    profile->stacks = stacks;
    profile->entries = NULL;
    profile->count = profile->capacity = 0;
    profile->total = 0;
    profile->index = table_new(2 * sizeof(uint32_t), sizeof(size_t));
    if (profile->index)
        return profile;
    free(profile);
    return NULL;
}

struct profile *profile_new(struct stacks *stacks, enum sample_mode mode, unsigned hertz)
{
    struct profile model = {.mode = mode, .hertz = hertz};

    if (sample_mode_is_bytes(mode)) {
        model.unit = PROFILE_BYTES;
        model.unit_weight = 1;
        model.hertz = 0;
    } else if (!hertz) {
        model.unit = PROFILE_COUNTS;
        model.unit_weight = THOUSANDTHS;
    } else if (mode == MODE_OFFCPU || mode == MODE_STALL) {
        model.unit = PROFILE_MICROSECONDS;
        model.unit_ns = NS_PER_US;
    } else {
        model.unit = PROFILE_SAMPLES;
        model.unit_ns = NS_PER_SEC / hertz;
    }
    return profile_new_like(&model, stacks);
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
    static const char *const names[] = {"samples", "microseconds", "counts", "bytes"};

    return profile->unit == PROFILE_COUNTS && profile->measure ? profile->measure
                                                               : names[profile->unit];
}

bool profile_is_time(const struct profile *profile)
{
    return profile->unit == PROFILE_SAMPLES || profile->unit == PROFILE_MICROSECONDS;
}

static void format_number(char text[PROFILE_TEXT_BYTES], double value)
{
    if (value > 0 && value < 1)
        snprintf(text, PROFILE_TEXT_BYTES, "%.3g", value);
    else
        snprintf(text, PROFILE_TEXT_BYTES, "%.*f", fabs(value - round(value)) < 0.005 ? 0 : 2,
                 value);
}

static uint64_t to_whole(double value)
{
    return (uint64_t)llround(fmin(value, 9e18));
}

const char *profile_format_value(char text[PROFILE_TEXT_BYTES], const struct profile *profile,
                                 double value)
{
    if (profile->unit == PROFILE_BYTES)
        format_size(text, to_whole(value));
    else
        format_number(text, value);
    return text;
}

bool profile_can_compare(const struct profile *a, const struct profile *b, enum profile_basis basis)
{
    bool is_alike = profile_is_time(a) ? profile_is_time(b)
                                       : !strcmp(profile_unit_name(a), profile_unit_name(b));

    return basis == PROFILE_BY_SHARE ||
           (is_alike && (basis == PROFILE_BY_AMOUNT || (a->recorded_ns && b->recorded_ns)));
}

double profile_scale(const struct profile *profile, enum profile_basis basis)
{
    double unit = profile_is_time(profile) ? (double)profile->unit_ns / NS_PER_SEC : 1;

    if (basis == PROFILE_BY_SHARE)
        return profile->total > 0 ? 1 / profile->total : 0;
    return basis == PROFILE_BY_RATE ? unit * NS_PER_SEC / (double)profile->recorded_ns : unit;
}

bool profile_is_percentage(const struct profile *profile, enum profile_basis basis)
{
    return basis == PROFILE_BY_SHARE || (basis == PROFILE_BY_RATE && profile_is_time(profile));
}

const char *profile_format_scaled(char text[PROFILE_TEXT_BYTES], const struct profile *profile,
                                  enum profile_basis basis, double scaled)
{
    char amount[PROFILE_TEXT_BYTES];

    if (profile_is_percentage(profile, basis) && scaled == 0)
        memcpy(text, "0.00%", sizeof("0.00%"));
    else if (profile_is_percentage(profile, basis))
        snprintf(text, PROFILE_TEXT_BYTES, "%.2f%%", 100 * scaled);
    else if (profile_is_time(profile))
        format_duration(text, to_whole(scaled * NS_PER_SEC));
    else
        snprintf(text, PROFILE_TEXT_BYTES, "%.40s%s", profile_format_value(amount, profile, scaled),
                 basis == PROFILE_BY_RATE ? "/s" : "");
    return text;
}

/* Arrays by number, and no hash table: with a million names, that would miss the cache each time.
 */
struct function_sums {
    struct profile_function *functions;
    size_t *last_entries; /* for each function, counted from 1 */
    size_t count, capacity, entry_capacity;
    uint32_t *of_frame, *of_name; /* counted from 1; the second by name and kind */
    size_t frame_capacity, name_capacity;
};

static uint32_t function_of(struct function_sums *sums, const struct stacks *stacks,
                            uint32_t number)
{
    if (number < sums->frame_capacity && sums->of_frame[number])
        return sums->of_frame[number];

    const struct frame *frame = stacks_frame(stacks, number);
    size_t key = (size_t)frame->name * FRAME_KIND_COUNT + frame->kind;
    if (ARRAY_RESERVE(sums->of_frame, sums->frame_capacity, (size_t)number + 1) ||
        ARRAY_RESERVE(sums->of_name, sums->name_capacity, key + 1) ||
        ARRAY_RESERVE(sums->functions, sums->capacity, sums->count + 1) ||
        ARRAY_RESERVE(sums->last_entries, sums->entry_capacity, sums->count + 1))
        return 0;
    if (!sums->of_name[key]) {
        sums->functions[sums->count++] =
            (struct profile_function){frame->name, frame->kind, frame->module, 0, 0};
        sums->of_name[key] = (uint32_t)sums->count;
    }
    return sums->of_frame[number] = sums->of_name[key];
}

static int add_functions(const struct profile *profile, size_t entry, struct function_sums *sums)
{
    double value = profile->entries[entry].value;
    size_t depth;
    const uint32_t *frames = stacks_stack(profile->stacks, profile->entries[entry].stack, &depth);

    for (size_t i = 0; i < depth; i++) {
        uint32_t number = function_of(sums, profile->stacks, frames[i]);

        if (!number--)
            return -ENOMEM;
        if (sums->last_entries[number] != entry + 1)
            sums->functions[number].total += value;
        if (i + 1 == depth)
            sums->functions[number].self += value;
        sums->last_entries[number] = entry + 1;
    }
    return 0;
}

int profile_sum_functions(const struct profile *profile, struct profile_function **functions,
                          size_t *count)
{
    struct function_sums sums = {0};
    int error = ARRAY_RESERVE(sums.functions, sums.capacity, 1);

    for (size_t i = 0; !error && i < profile->count; i++)
        error = add_functions(profile, i, &sums);
    free(sums.last_entries);
    free(sums.of_frame);
    free(sums.of_name);
    if (error)
        free(sums.functions);
    *functions = error ? NULL : sums.functions;
    *count = error ? 0 : sums.count;
    return error;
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
    int error = profile_sum_functions(profile, functions, count);

    if (!error)
        qsort_r(*functions, *count, sizeof(**functions), compare_functions, profile->stacks);
    return error;
}
