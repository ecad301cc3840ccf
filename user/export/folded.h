/* Folded stacks: a line of "thread;outermost;...;innermost COUNT" for each stack. */
#pragma once

#include "core/out.h"
#include "profile/profile.h"

/* Sorted, with whole counts. Returns 0 or -ENOMEM; a failure to write is left in `out`. */
int folded_write(struct out *out, const struct profile *profile);

/* A name as it stands in a folded line, where it cannot hold a ';' or pass for a count. */
void folded_put_name(struct out *out, const char *name, const char *suffix);
/* The first name of a line. It can pass for a count only if it `is_last` as well. */
void folded_put_thread(struct out *out, const char *name, bool is_last);
