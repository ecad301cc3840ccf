/*
 * Delays events, in order, behind an entry that cannot be printed yet: with --min, until its call
 * proves slow; and briefly, until the kernel has read a path that was not in memory on entry.
 */
#pragma once

#include "flow/event.h"

#define HOLDBACK_PATIENCE_NS (40 * NS_PER_MS)
/* Past this many, the oldest is printed whatever it is waiting for. */
#define HOLDBACK_MAX_EVENTS 65536

struct holdback;

struct holdback *holdback_new(struct call_pool *pool, uint64_t least_ns, struct event_sink sink);
void holdback_free(struct holdback *holdback);

/* An event_sink's `take`. */
void holdback_take(void *holdback, const struct event *event);
/* Every event before this time has been taken. */
void holdback_advance(struct holdback *holdback, uint64_t now_ns);
/* The entries and exits that --min left out. */
uint64_t holdback_hidden_count(const struct holdback *holdback);
