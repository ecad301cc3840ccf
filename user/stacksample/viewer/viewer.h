/*
 * The viewer's entry points. The writers return 0, or explain on stderr and return a negative
 * errno; a failure to write stays in `out`.
 */
#pragma once

#include "core/out.h"

struct profile_source;
struct recording_query;

/* `stacksample serve`, with "serve" as argv[0]. Returns the exit status. */
int viewer_serve(int argc, char **argv);

/* The page with its data inside, for the samples that `query` selects. */
int viewer_write_html(struct out *out, struct profile_source *source,
                      const struct recording_query *query, const char *title);
