/* The argument of -f: [OBJECT:]GLOB[(TYPES)[=TYPE]]. */
#pragma once

#include <limits.h>

#include "flow/functions/values.h"
#include "probes/files.h"

struct pattern {
    const char *text, *glob;         /* borrowed */
    char object[PATH_MAX];           /* empty for any */
    const struct probe_file *binary; /* the one that a path names */
    struct signature types;
    bool has_types, has_matched;
};

/* Keeps what it copies in `strings`. Explains a failure. */
int pattern_parse(struct pattern *pattern, const char *text, struct intern *strings);
bool pattern_covers(const struct pattern *pattern, const struct probe_file *binary);
/* `name` is demangled. */
bool pattern_matches(const struct pattern *pattern, const char *name, const char *raw_name);
/* Says that nothing matched, with near names or what to install. */
void pattern_explain_failure(const struct pattern *pattern, const struct probe_files *binaries);
