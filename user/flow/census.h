/*
 * For -c --by process: tells the table of the processes whose forks the trace did not see, and at
 * the end of those that run on. This is the part that reads the live machine.
 */
#pragma once

#include "core/tracer.h"
#include "flow/event.h"

struct flow_bpf;
struct census;

/* After tracer_attach(). NULL has been explained. */
struct census *census_new(struct tracer *tracer, struct flow_bpf *bpf, bool has_named_targets,
                          struct event_sink sink);
void census_free(struct census *census);

/* An event_sink's `take`. */
void census_take(void *census, const struct event *event);
/* After the last event. */
void census_finish(struct census *census, uint64_t mono_ns);
