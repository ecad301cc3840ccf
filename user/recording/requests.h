/* The requests in a recording. A query's mode is ignored, and the rules of recording.h apply. */
#pragma once

#include "recording/recording.h"
#include "requests/request.h"

/* A slow request. Its stacks are numbers in recording_stacks(), and it has no `mono_ns`. */
struct recording_request {
    uint64_t id; /* below 2^53 */
    const struct recording_process *process;
    struct request request;
};

/* Returns 0 to go on; anything else ends the scan and is its result. */
typedef int recording_request_visit(void *context, const struct recording_request *request);

/* Visits those that ended in the range and match, oldest first, without their explanations. */
int recording_requests(struct recording *recording, const struct recording_query *query,
                       recording_request_visit *visit, void *context);
/* Visits one, with its parts, calls and stacks. Returns -ENOENT, in silence, if there is none. */
int recording_request(struct recording *recording, uint64_t id, recording_request_visit *visit,
                      void *context);

/*
 * All the requests of the range, fast ones too, by label: the most time first. Filters play no
 * part. Counts, errors and the sum of durations are exact, and other durations are within 1.6%.
 */
int recording_request_sums(struct recording *recording, const struct recording_query *query,
                           struct request_sum **sums, size_t *count);
void recording_free_request_sums(struct request_sum *sums, size_t count);
