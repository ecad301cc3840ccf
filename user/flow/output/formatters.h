/*
 * Formats and writes a flood of events on several threads, in order. It is the writer's own thread
 * that merges and pairs, and it formats alone until the output is heavy.
 */
#pragma once

#include "flow/output/writer.h"

#define FORMATTERS_MOST 64

struct formatters;

/* Borrows `writer`, which must have a `format`; `make` made it. NULL when memory is short. */
struct formatters *formatters_new(struct writer *writer,
                                  struct writer *(*make)(const struct writer_options *),
                                  size_t thread_count);
void formatters_free(struct formatters *formatters);

/* An event_sink's `take`. */
void formatters_take(void *formatters, const struct event *event);
/* Waits for the threads, after which the writer's output may be used again. Takes NULL. */
void formatters_settle(struct formatters *formatters);
