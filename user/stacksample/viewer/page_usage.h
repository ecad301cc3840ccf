/*
 * Disks, memory and the table of processes, for the page. Each writes one JSON value, and returns
 * 0, or explains on stderr and returns a negative errno.
 */
#pragma once

#include "stacksample/viewer/page_data.h"

/* The totals in each of `count` steps from the query's start. */
int page_write_usage_series(struct json *json, struct profile_source *source,
                            const struct recording_query *query, uint64_t step_ns, size_t count);
/* The heaviest processes of the query's range by each mode, by disk and by memory. */
int page_write_processes(struct json *json, struct profile_source *source,
                         const struct recording_query *query);
/* What a saved page needs to answer those two itself. */
int page_write_usage_slices(struct json *json, const char *key, struct profile_source *source,
                            const struct recording_query *query);
