/*
 * A recording's requests, for the page. Each writes one JSON value, and returns 0, or explains on
 * stderr and returns a negative errno.
 */
#pragma once

#include "stacksample/viewer/page_data.h"

/* The scatter of the query's range. A saved page needs each dot's explanation with it. */
int page_write_dots(struct json *json, const char *key, struct profile_source *source,
                    const struct recording_query *query, bool is_saved);
/* The slowest of those whose durations lie between the two. */
int page_write_slowest(struct json *json, struct profile_source *source,
                       const struct recording_query *query, uint64_t least_ns, uint64_t most_ns);
/* One request's explanation and stacks; null if it is not there any more. */
int page_write_explanation(struct json *json, const char *key, struct profile_source *source,
                           uint64_t id);
/* All the requests of the range, by label. */
int page_write_labels(struct json *json, const char *key, struct profile_source *source,
                      const struct recording_query *query);
