/* Copies a trace, putting " [DATE]" after each timestamp. */
#pragma once

#include "core/out.h"
#include "walltime/settings.h"

/* Returns 0, or explains on stderr and returns a negative errno. All that was read is copied. */
int annotate_stream(const struct walltime_settings *settings, int fd, const char *name,
                    struct out *out);
