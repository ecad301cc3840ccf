/* Counts and latencies by label, in bounded memory. */
#pragma once

#include "requests/request.h"

/* The label of all those that came after the limit was reached. */
#define REQUEST_OTHER_LABEL "(other)"

struct request_sums;

struct request_sums *request_sums_new(size_t most_labels);
void request_sums_free(struct request_sums *sums);

/* Returns 0 or -ENOMEM. */
int request_sums_add(struct request_sums *sums, const struct request *request);
/* The list may be sorted, after which nothing more may be added. It lasts as long as `sums`. */
struct request_sum *request_sums_list(struct request_sums *sums, size_t *count);
