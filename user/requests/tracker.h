/* Turns the records of bpf/requests into finished requests. It reads nothing of the machine. */
#pragma once

#include "requests/counts.h"
#include "requests/tracker_options.h"

struct request_tracker;

struct request_tracker *request_tracker_new(const struct request_tracker_options *options);
void request_tracker_free(struct request_tracker *tracker);

/* Records must come in the order of their stamps. */
void request_tracker_take(struct request_tracker *tracker, const struct record *record,
                          size_t size_bytes);
/* Some record was lost at about this time. */
void request_tracker_note_loss(struct request_tracker *tracker, uint64_t mono_ns);
/* Reports the open requests as unanswered. */
void request_tracker_finish(struct request_tracker *tracker, uint64_t mono_ns);
const struct request_counts *request_tracker_counts(const struct request_tracker *tracker);
