/* pprof's format: a protocol buffer, compressed with gzip. */
#pragma once

#include "core/out.h"
#include "profile/profile.h"

/* Returns 0 or -ENOMEM; a failure to write is left in `out`. */
int pprof_write(struct out *out, const struct profile *profile);
