/*
 * The viewer's entry points. The writers return 0, or explain on stderr and return a negative
 * errno; a failure to write stays in `out`.
 */
#pragma once

#include "core/out.h"

struct profile;
struct recording;
struct recording_query;

/* `stacksample serve`, with "serve" as argv[0]. Returns the exit status. */
int viewer_serve(int argc, char **argv);

/* The page with its data inside, for the samples that `query` selects. */
int viewer_write_html(struct out *out, struct recording *recording,
                      const struct recording_query *query, const char *title);

/* An interactive flame graph. */
int viewer_write_svg(struct out *out, const struct profile *profile, const char *title);
/* The same, red where a frame's share grew and blue where it shrank. */
int viewer_write_diff_svg(struct out *out, const struct profile *before,
                          const struct profile *after, const char *title);
