/* Turns the records of bpf/requests into finished requests. It reads nothing of the machine. */
#pragma once

#include "requests/account.h"
#include "requests/counts.h"

struct request_tracker_options {
    uint64_t least_ns;
    size_t text_bytes;
    uint64_t start_ns; /* when the programs were attached */

    void *context;
    /* Every answered request, with no parts or calls. May be NULL. */
    void (*answered)(void *context, const struct request *request);
    /* Those of `least_ns` or more, answered or not. They lack `unix_ns` and stacks. */
    void (*slow)(void *context, const struct request *request, const struct request_span *spans,
                 size_t span_count);
    /* No more of this connection is wanted. May be NULL. */
    void (*ignore)(void *context, uint64_t connection);
};

struct request_tracker;

struct request_tracker *request_tracker_new(const struct request_tracker_options *options);
void request_tracker_free(struct request_tracker *tracker);

/* Records must come in the order of their stamps. */
void request_tracker_take(struct request_tracker *tracker, const struct record *record,
                          size_t size_bytes);
/* Some record was lost at about this time. */
void request_tracker_note_loss(struct request_tracker *tracker, uint64_t mono_ns);
/* A TLS connection began before its process had probes on OpenSSL. */
void request_tracker_note_late_probes(struct request_tracker *tracker);
/* Reports the open requests as unanswered. */
void request_tracker_finish(struct request_tracker *tracker, uint64_t mono_ns);
const struct request_counts *request_tracker_counts(const struct request_tracker *tracker);
