/* The tables of `report --by`. Each returns 0, or explains on stderr and returns a negative errno.
 */
#pragma once

#include "stacksample/commands/output.h"

/* `profile` is the query's. */
int tables_write_processes(struct output *output, struct profile_source *source,
                           const struct recording_query *query, const struct profile *profile);
int tables_write_requests(struct output *output, struct profile_source *source,
                          const struct recording_query *query);
