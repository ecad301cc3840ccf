/* The way from events to the output, live or read from a file: filter, hold-back, writer. */
#pragma once

#include "flow/filter.h"
#include "flow/functions/inflation.h"
#include "flow/holdback.h"
#include "flow/options.h"
#include "flow/output/formatters.h"

/* Start it as zeroes. */
struct flow_output {
    const struct flow_options *options;
    struct call_pool pool;
    struct event_sink sink; /* where events go in */
    struct call_filter filter;
    struct holdback *holdback;
    struct inflation inflation;
    struct formatters *formatters; /* may be NULL */
    struct writer *writer;
    struct out out;
};

/* `writing` has what is known of the traced machine. Explains a failure. */
int flow_output_open(struct flow_output *output, const struct flow_options *options,
                     struct writer_options writing);
/* Whoever holds calls must have released them. */
void flow_output_free(struct flow_output *output);

/* Between lines, because CMD may be writing to the same file. */
static inline void flow_output_flush_if_full(struct flow_output *output)
{
    if (output->out.size_bytes >= 192 * KIB)
        out_flush(&output->out);
}

/* Returns 0, or the error that has ended the output. */
int flow_output_flush(struct flow_output *output);

/* Writes the rest, and the counts on stderr, after adding what it hid. Explains a failure. */
int flow_output_finish(struct flow_output *output, struct closing_counts counts);
