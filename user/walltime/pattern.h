/* The regular expression of --match: POSIX extended, with \d for a digit. */
#pragma once

#include "core/cursor.h"

struct pattern;

/* On failure it returns NULL, with the reason in `problem`. */
struct pattern *pattern_new(const char *source, char *problem, size_t problem_bytes);
void pattern_free(struct pattern *pattern);

/*
 * Finds the next match in `rest`, which is the end of `line`, and moves past it. `value` is the
 * first group that took part, or with no groups the match from its first digit.
 */
bool pattern_find(const struct pattern *pattern, const char *line, struct cursor *rest,
                  struct cursor *value);
