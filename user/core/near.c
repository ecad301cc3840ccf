#include "core/near.h"

#include <ctype.h>

/* The fewest edits that make `wanted` a part of `name`. */
static size_t edits_between(const char *wanted, const char *name)
{
    size_t length = strlen(wanted), edits[NEAR_COMPARED_BYTES], least = length;

    for (size_t i = 0; i <= length; i++)
        edits[i] = i;
    for (; *name; name++) {
        size_t diagonal = 0;

        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (wanted[i - 1] != tolower((unsigned char)*name));

            diagonal = edits[i];
            edits[i] = min_u64(replaced, min_u64(edits[i], edits[i - 1]) + 1);
        }
        least = min_u64(least, edits[length]);
    }
    return least;
}

void near_start(struct near_names *near, const char *wanted)
{
    *near = (struct near_names){0};
    for (size_t length = 0; *wanted && length + 1 < sizeof(near->wanted); wanted++)
        if (!strchr("*?", *wanted))
            near->wanted[length++] = (char)tolower((unsigned char)*wanted);
}

void near_consider(struct near_names *near, const char *name, bool is_unlikely)
{
    struct near_name candidate;
    size_t length = strlen(name), at = 0;

    if (!length || length >= sizeof(candidate.name))
        return;

    size_t edits = edits_between(near->wanted, name);
    if (edits > strlen(near->wanted) / 3)
        return;
    memcpy(candidate.name, name, length + 1);
    candidate.cost = (2 * edits + is_unlikely) * sizeof(candidate.name) + length;
    for (; at < near->count && near->best[at].cost <= candidate.cost; at++)
        if (!strcmp(near->best[at].name, name))
            return;
    if (at == NEAR_MOST_NAMES)
        return;
    near->count += near->count < NEAR_MOST_NAMES;
    memmove(&near->best[at + 1], &near->best[at], (near->count - at - 1) * sizeof(candidate));
    near->best[at] = candidate;
}

void near_write(const struct near_names *near, struct out *out)
{
    for (size_t i = 0; i < near->count; i++)
        out_printf(out, "%s%s", i ? ", " : "; near names: ", near->best[i].name);
}
