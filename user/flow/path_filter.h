/* Lets the kernel tell most calls that -P will not print, so that they pay for no stack. */
#pragma once

#include <stddef.h>

#include "bpf/flow/explain.h"

/* Leaves the filter empty, which passes every call, if the globs do not suit it. */
void path_filter_compile(struct path_filter *filter, const char *const *globs, size_t count);
