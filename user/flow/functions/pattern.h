/* The argument of -f: [OBJECT:]GLOB. */
#pragma once

#include <limits.h>

#include "flow/functions/binaries.h"

struct pattern {
    const char *text, *glob;     /* borrowed */
    char object[PATH_MAX];       /* empty for any */
    const struct binary *binary; /* the one that a path names */
    bool has_matched;
};

void pattern_parse(struct pattern *pattern, const char *text);
bool pattern_covers(const struct pattern *pattern, const struct binary *binary);
/* `name` is demangled. */
bool pattern_matches(const struct pattern *pattern, const char *name, const char *raw_name);
/* Says that nothing matched, with near names or what to install. */
void pattern_explain_failure(const struct pattern *pattern, const struct binaries *binaries);
