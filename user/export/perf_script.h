/* The text of `perf script`, which FlameScope and speedscope read. */
#pragma once

#include "core/out.h"
#include "recording/recording.h"

/* Explains a failure on stderr, except one to write, which is left in `out`. */
int perf_script_write(struct out *out, struct recording *recording,
                      const struct recording_query *query);
