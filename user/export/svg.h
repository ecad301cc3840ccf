/* Interactive flame graphs. Each returns 0 or -ENOMEM; a failure to write is left in `out`. */
#pragma once

#include "core/out.h"
#include "profile/profile.h"

int svg_write(struct out *out, const struct profile *profile, const char *title);

/* Red where a frame grew and blue where it shrank. The two profiles have one `stacks`. */
int svg_write_diff(struct out *out, const struct profile *before, const struct profile *after,
                   enum profile_basis basis, const char *title);
