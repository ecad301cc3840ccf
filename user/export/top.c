#include "export/top.h"

#include <endian.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/datetime.h"
#include "core/escape.h"

enum {
    BEFORE,
    AFTER
};

struct change {
    uint32_t name, kind;
    double self[2], total[2]; /* scaled */
};

/* With all that decides most comparisons, so that sorting stays within the array. */
struct ranked_change {
    double self, total;
    uint64_t name_start;
    uint32_t change;
};

struct comparison {
    const struct profile *model;
    enum profile_basis basis;
    struct change *changes;
    size_t count, capacity;
    uint32_t *number_of; /* by name and kind; counted from 1 */
    size_t number_capacity;
};

static double percent(double value, const struct profile *profile)
{
    return profile->total > 0 ? 100 * value / profile->total : 0;
}

static void write_time(struct out *out, int64_t unix_ns)
{
    char text[DATETIME_TEXT_BYTES];

    out_bytes(out, text, (size_t)(put_date_time(text, &(struct datetime){0}, unix_ns, 0) - text));
}

void top_write_summary(struct out *out, const char *label, const struct profile *profile)
{
    const char *measure = profile->measure ? profile->measure : sample_mode_names[profile->mode];
    const char *unit = profile_unit_name(profile);
    char total[PROFILE_TEXT_BYTES];

    out_printf(out, "%s%s", label,
               profile_format_value(total, profile,
                                    profile->unit == PROFILE_COUNTS || profile->total < 1
                                        ? profile->total
                                        : round(profile->total)));
    if (profile->unit != PROFILE_BYTES) {
        out_char(out, ' ');
        escape_text(out, unit, strlen(unit));
    }
    if (profile->unit != PROFILE_COUNTS) {
        out_str(out, " of ");
        escape_text(out, measure, strlen(measure));
    }
    if (profile->hertz)
        out_printf(out, " at %u Hz", profile->hertz);
    if (profile->to_ns > profile->from_ns) {
        out_str(out, ", ");
        write_time(out, profile->from_ns);
        out_str(out, " to ");
        write_time(out, profile->to_ns);
    }
    out_char(out, '\n');
}

static void write_name(struct out *out, const struct stacks *stacks, uint32_t name, uint32_t kind)
{
    const char *text = stacks_name(stacks, name);

    escape_text(out, text, strlen(text));
    out_str(out, frame_suffix(kind));
    out_char(out, '\n');
}

static const char *format_amount(char *text, const struct profile *profile, double value)
{
    bool is_exact = profile->unit == PROFILE_COUNTS || profile->unit == PROFILE_BYTES;

    return profile_format_value(text, profile, is_exact ? value : nearbyint(value));
}

int top_write(struct out *out, const struct profile *profile)
{
    struct profile_function *functions;
    size_t count;
    int width = profile->unit == PROFILE_BYTES ? 10
                : profile->total < 1e6         ? 7
                                               : (int)log10(profile->total) + 2;
    char self[PROFILE_TEXT_BYTES], total[PROFILE_TEXT_BYTES];

    if (profile_functions(profile, &functions, &count))
        return -ENOMEM;
    top_write_summary(out, "", profile);
    out_printf(out, "\n%7s %7s %*s %*s  FUNCTION\n", "SELF%", "TOTAL%", width, "SELF", width,
               "TOTAL");
    for (const struct profile_function *at = functions; at < functions + count; at++) {
        out_printf(out, "%6.2f%% %6.2f%% %*s %*s  ", percent(at->self, profile),
                   percent(at->total, profile), width, format_amount(self, profile, at->self),
                   width, format_amount(total, profile, at->total));
        write_name(out, profile->stacks, at->name, at->kind);
    }
    free(functions);
    return 0;
}

static int add_function(struct comparison *comparison, const struct profile_function *function,
                        double scale, int side)
{
    size_t key = (size_t)function->name * FRAME_KIND_COUNT + function->kind;

    if (ARRAY_RESERVE(comparison->number_of, comparison->number_capacity, key + 1) ||
        ARRAY_RESERVE(comparison->changes, comparison->capacity, comparison->count + 1))
        return -ENOMEM;
    if (!comparison->number_of[key])
        comparison->number_of[key] = (uint32_t)++comparison->count;

    struct change *change = &comparison->changes[comparison->number_of[key] - 1];
    change->name = function->name;
    change->kind = function->kind;
    change->self[side] = function->self * scale;
    change->total[side] = function->total * scale;
    return 0;
}

static int add_side(struct comparison *comparison, const struct profile *profile, int side)
{
    double scale = profile_scale(profile, comparison->basis);
    struct profile_function *functions;
    size_t count;
    int error = profile_sum_functions(profile, &functions, &count);

    for (size_t i = 0; !error && i < count; i++)
        error = add_function(comparison, &functions[i], scale, side);
    free(functions);
    return error;
}

/* A percentage as it is printed, so that rows that look alike are ordered by the next rule. */
static double size_of_change(const struct comparison *comparison, const double *values)
{
    double size = fabs(values[AFTER] - values[BEFORE]);

    return profile_is_percentage(comparison->model, comparison->basis) ? round(10000 * size) : size;
}

static struct ranked_change rank(const struct comparison *comparison, uint32_t index)
{
    const struct change *change = &comparison->changes[index];
    const char *name = stacks_name(comparison->model->stacks, change->name);
    uint64_t start = 0;

    memcpy(&start, name, strnlen(name, sizeof(start)));
    return (struct ranked_change){size_of_change(comparison, change->self),
                                  size_of_change(comparison, change->total), be64toh(start), index};
}

static int compare_changes(const void *left, const void *right, void *context)
{
    const struct comparison *comparison = context;
    const struct ranked_change *a = left, *b = right;

    if (a->self != b->self)
        return a->self < b->self ? 1 : -1;
    if (a->total != b->total)
        return a->total < b->total ? 1 : -1;
    if (a->name_start != b->name_start)
        return compare_u64(a->name_start, b->name_start);

    const struct change *first = &comparison->changes[a->change];
    const struct change *second = &comparison->changes[b->change];
    int order = strcmp(stacks_name(comparison->model->stacks, first->name),
                       stacks_name(comparison->model->stacks, second->name));
    return order ? order : compare_u64(first->kind, second->kind);
}

struct column_widths {
    int values, change;
};

static void write_values(struct out *out, const struct comparison *comparison, const double *values,
                         struct column_widths widths)
{
    const struct profile *model = comparison->model;
    double change = values[AFTER] - values[BEFORE];
    char before[PROFILE_TEXT_BYTES], after[PROFILE_TEXT_BYTES], size[PROFILE_TEXT_BYTES];
    bool has_sign = size_of_change(comparison, values) > 0;

    profile_format_scaled(before, model, comparison->basis, values[BEFORE]);
    profile_format_scaled(after, model, comparison->basis, values[AFTER]);
    profile_format_scaled(size, model, comparison->basis, fabs(change));
    /* A change of percentages is in points. */
    size[strcspn(size, "%")] = '\0';

    size_t values_length = strlen(before) + strlen(" to ") + strlen(after);
    size_t change_length = has_sign + strlen(size);
    out_repeat(out, ' ', (size_t)widths.values - min_u64(values_length, (size_t)widths.values));
    out_str(out, before);
    out_str(out, " to ");
    out_str(out, after);
    out_repeat(out, ' ', 1 + (size_t)widths.change - min_u64(change_length, (size_t)widths.change));
    out_str(out, !has_sign ? "" : change < 0 ? "-" : "+");
    out_str(out, size);
    out_str(out, "  ");
}

static void write_changes(struct out *out, const struct comparison *comparison,
                          const struct ranked_change *order)
{
    bool is_percentage = profile_is_percentage(comparison->model, comparison->basis);
    struct column_widths widths = {is_percentage ? 18 : 26, is_percentage ? 7 : 12};

    if (is_percentage && comparison->basis == PROFILE_BY_RATE)
        out_printf(out, "time per second; 100%% is one %s\n",
                   comparison->model->mode == MODE_CPU ? "CPU" : "thread");
    out_printf(out, "\n%*s %*s  %*s %*s  FUNCTION\n", widths.values, "SELF", widths.change,
               "CHANGE", widths.values, "TOTAL", widths.change, "CHANGE");
    for (size_t i = 0; i < comparison->count && !out->error; i++) {
        const struct change *change = &comparison->changes[order[i].change];

        write_values(out, comparison, change->self, widths);
        write_values(out, comparison, change->total, widths);
        write_name(out, comparison->model->stacks, change->name, change->kind);
    }
}

int top_write_diff(struct out *out, const struct profile *before, const struct profile *after,
                   enum profile_basis basis)
{
    struct comparison comparison = {.model = after, .basis = basis};
    struct ranked_change *order = NULL;

    if (!add_side(&comparison, before, BEFORE) && !add_side(&comparison, after, AFTER))
        order = calloc(comparison.count + 1, sizeof(*order));

    int error = order ? 0 : -ENOMEM;
    if (order) {
        for (uint32_t i = 0; i < comparison.count; i++)
            order[i] = rank(&comparison, i);
        qsort_r(order, comparison.count, sizeof(*order), compare_changes, &comparison);
        top_write_summary(out, "before: ", before);
        top_write_summary(out, "after:  ", after);
        write_changes(out, &comparison, order);
    }
    free(order);
    free(comparison.changes);
    free(comparison.number_of);
    return error;
}
