/* The regular expression of --match: POSIX extended, with \d for a digit. */
#pragma once

#include "core/cursor.h"

struct stamp_pattern;

/* On failure it returns NULL, with the reason in `problem`. */
struct stamp_pattern *pattern_new(const char *source, char *problem, size_t problem_bytes);
void pattern_free(struct stamp_pattern *pattern);

/*
 * Finds the next match in `rest`, which is the end of `line`, and moves past it. `value` is the
 * first group that took part, or with no groups the match from its first digit.
 */
bool pattern_search(const struct stamp_pattern *pattern, const char *line, struct cursor *rest,
                    struct cursor *value);
