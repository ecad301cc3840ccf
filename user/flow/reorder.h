/*
 * Puts late entries back in their place. The kernel reports a deferred call only at its exit, or
 * when a scan finds it, so the other records wait here until every call before them is known.
 */
#pragma once

#include "core/merge.h"

struct reorder;

/* Unless it `delays`, records pass at once, and only what a scan found waits for its turn. */
struct reorder *reorder_new(bool delays, const struct merge_sink *sink);
void reorder_free(struct reorder *reorder);

/* These three return 0 or -ENOMEM. The first two take the merged stream. */
int reorder_take(struct reorder *reorder, const struct record *record, size_t size_bytes);
int reorder_take_gap(struct reorder *reorder, unsigned cpu, uint64_t count, uint64_t mono_ns);
/* A record that belongs at `mono_ns`. If that has passed, it comes next, and is stamped so. */
int reorder_insert(struct reorder *reorder, const struct record *record, size_t size_bytes,
                   uint64_t mono_ns, unsigned cpu);

/* Delivers what is stamped before `horizon_ns`. */
void reorder_release(struct reorder *reorder, uint64_t horizon_ns);
