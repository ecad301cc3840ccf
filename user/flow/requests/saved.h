/* The requests of a saved trace. */
#pragma once

#include "flow/read/fields.h"
#include "flow/requests/report.h"

/* Start it as zeroes, with the output in its report. */
struct saved_requests {
    struct request_report report;
    struct request_counts counts;
    uint64_t listed_count;
    bool has_any, has_counts;
};

/* Whether it is a request, or their summary, which has no time. */
bool saved_requests_know(const struct json_object *line);
/* Returns 0 or -ENOMEM. */
int saved_requests_take(struct saved_requests *saved, const struct json_object *line);
/* Before flow_output_finish(), and after it. */
void saved_requests_finish(struct saved_requests *saved);
void saved_requests_log(const struct saved_requests *saved);
