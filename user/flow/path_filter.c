#include "flow/path_filter.h"

#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

#include "core/util.h"

#define STATE_BITS 64

/* These parts of a name are made in user space, and the kernel never sees them. */
static bool may_match_made_name(const char *glob)
{
    static const char *const made[] = {"pipe:[1]", "socket:[1]", "anon_inode:[eventfd]",
                                       "/memfd:x (deleted)"};

    for (size_t i = 0; i < ARRAY_LEN(made); i++)
        if (!fnmatch(glob, made[i], 0))
            return true;
    return strpbrk(glob, ":(@") || strstr(glob, "deleted");
}

/* Adds pieces from the end, where a path differs most, and returns their last bits. */
static uint64_t add_pieces(struct path_filter *filter, const char *glob, unsigned bit,
                           unsigned end_bit)
{
    size_t end = strcspn(glob, "[\\");
    uint64_t needs = 0;

    while (end && bit < end_bit) {
        size_t start = end;

        while (start && !strchr("*?/", glob[start - 1]) && end - start < end_bit - bit)
            start--;
        if (start < end)
            filter->starts |= 1ULL << bit;
        for (size_t i = start; i < end; i++)
            filter->advances[(unsigned char)glob[i]] |= 1ULL << bit++;
        if (start < end)
            needs |= 1ULL << (bit - 1);
        end = start ? start - 1 : 0;
    }
    return needs;
}

void path_filter_compile(struct path_filter *filter, const char *const *globs, size_t count)
{
    for (size_t i = 0; count <= PATH_FILTER_GLOBS && i < count; i++) {
        unsigned bits = STATE_BITS / (unsigned)count, first = (unsigned)i * bits;

        filter->needs[i] = add_pieces(filter, globs[i], first, first + bits);
        if (!filter->needs[i] || may_match_made_name(globs[i])) {
            *filter = (struct path_filter){0};
            return;
        }
    }
}
