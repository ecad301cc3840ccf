/* Tables of functions. Each returns 0 or -ENOMEM; a failure to write is left in `out`. */
#pragma once

#include "core/out.h"
#include "profile/profile.h"

/* Self and total share of every function, the busiest first. */
int top_write(struct out *out, const struct profile *profile);

/* Shares before and after, the greatest change first. The two profiles have one `stacks`. */
int top_write_diff(struct out *out, const struct profile *before, const struct profile *after);
