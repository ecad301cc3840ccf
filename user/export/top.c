#include "export/top.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/datetime.h"
#include "core/escape.h"
#include "core/table.h"

/* Less than this prints as 0.00. */
#define LEAST_CHANGE 0.005

enum {
    BEFORE,
    AFTER
};

struct change {
    uint32_t name, kind;
    double self[2], total[2]; /* in percent */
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

static void write_summary(struct out *out, const char *label, const struct profile *profile)
{
    out_printf(out, "%s%.*f %s", label,
               profile->unit == PROFILE_COUNTS && profile->total != floor(profile->total) ? 2 : 0,
               profile->total, profile_unit_name(profile));
    if (profile->hertz)
        out_printf(out, " of %s at %u Hz", sample_mode_names[profile->mode], profile->hertz);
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

int top_write(struct out *out, const struct profile *profile)
{
    struct profile_function *functions;
    size_t count;
    int width = profile->total < 1e6 ? 7 : (int)log10(profile->total) + 2;

    if (profile_functions(profile, &functions, &count))
        return -ENOMEM;
    write_summary(out, "", profile);
    out_printf(out, "\n%7s %7s %*s %*s  FUNCTION\n", "SELF%", "TOTAL%", width, "SELF", width,
               "TOTAL");
    for (const struct profile_function *at = functions; at < functions + count; at++) {
        out_printf(out, "%6.2f%% %6.2f%% %*.0f %*.0f  ", percent(at->self, profile),
                   percent(at->total, profile), width, at->self, width, at->total);
        write_name(out, profile->stacks, at->name, at->kind);
    }
    free(functions);
    return 0;
}

static int add_side(struct table *changes, const struct profile *profile, int side)
{
    struct profile_function *functions;
    size_t count;
    int error = profile_functions(profile, &functions, &count);

    for (size_t i = 0; !error && i < count; i++) {
        uint32_t key[2] = {functions[i].name, functions[i].kind};
        struct change *change = table_insert(changes, key);

        if (!change) {
            error = -ENOMEM;
            break;
        }
        change->name = functions[i].name;
        change->kind = functions[i].kind;
        change->self[side] = percent(functions[i].self, profile);
        change->total[side] = percent(functions[i].total, profile);
    }
    free(functions);
    return error;
}

/* In hundredths, as printed, so that rows that look alike are ordered by the next rule. */
static uint64_t size_of_change(const double *shares)
{
    return (uint64_t)lround(100 * fabs(shares[AFTER] - shares[BEFORE]));
}

static int compare_changes(const void *left, const void *right, void *stacks)
{
    const struct change *a = left, *b = right;
    int order = compare_u64(size_of_change(b->self), size_of_change(a->self));

    if (!order)
        order = compare_u64(size_of_change(b->total), size_of_change(a->total));
    if (!order)
        order = strcmp(stacks_name(stacks, a->name), stacks_name(stacks, b->name));
    return order ? order : compare_u64(a->kind, b->kind);
}

static void write_shares(struct out *out, const double *shares)
{
    double change = shares[AFTER] - shares[BEFORE];
    char text[32];

    snprintf(text, sizeof(text), "%.2f%% to %.2f%%", shares[BEFORE], shares[AFTER]);
    if (fabs(change) < LEAST_CHANGE)
        out_printf(out, "%18s %7.2f  ", text, 0.0);
    else
        out_printf(out, "%18s %+7.2f  ", text, change);
}

int top_write_diff(struct out *out, const struct profile *before, const struct profile *after)
{
    struct table *changes = table_new(2 * sizeof(uint32_t), sizeof(struct change));
    struct change *rows = NULL;
    size_t count = 0;

    if (changes && !add_side(changes, before, BEFORE) && !add_side(changes, after, AFTER))
        rows = calloc(table_count(changes) + 1, sizeof(*rows));
    for (struct table_cursor at = {0}; rows && table_next(changes, &at);)
        rows[count++] = *(struct change *)at.value;
    table_free(changes);
    if (!rows)
        return -ENOMEM;

    qsort_r(rows, count, sizeof(*rows), compare_changes, before->stacks);
    write_summary(out, "before: ", before);
    write_summary(out, "after:  ", after);
    out_printf(out, "\n%18s %7s  %18s %7s  FUNCTION\n", "SELF", "CHANGE", "TOTAL", "CHANGE");
    for (size_t i = 0; i < count; i++) {
        write_shares(out, rows[i].self);
        write_shares(out, rows[i].total);
        write_name(out, before->stacks, rows[i].name, rows[i].kind);
    }
    free(rows);
    return 0;
}
