/* Tables of functions. Each returns 0 or -ENOMEM; a failure to write is left in `out`. */
#pragma once

#include "core/out.h"
#include "profile/profile.h"

/* Self and total share of every function, the busiest first. */
int top_write(struct out *out, const struct profile *profile);

/* Before and after, the greatest change first. The two profiles have one `stacks`. */
int top_write_diff(struct out *out, const struct profile *before, const struct profile *after,
                   enum profile_basis basis);

/* The line above a table: how much there is, of what and when. */
void top_write_summary(struct out *out, const char *label, const struct profile *profile);
