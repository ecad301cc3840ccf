/*
 * Looks for the calls that threads are in: as the trace begins, as it ends, and while calls are
 * deferred, for those that have become slow. Functions that return an int explain a failure.
 */
#pragma once

#include "core/tracer.h"
#include "flow/reorder.h"

struct flow_bpf;
struct call_scanner;

/* After tracer_attach(). What it finds goes to `reorder`. NULL has been explained. */
struct call_scanner *call_scanner_new(struct tracer *tracer, struct flow_bpf *bpf,
                                      struct reorder *reorder);
/* After tracer_free(). */
void call_scanner_free(struct call_scanner *scanner);

int call_scanner_begin(struct call_scanner *scanner);
/* Scans if it is time to. Every call that will be sent, and began before `known_ns`, has been. */
int call_scanner_poll(struct call_scanner *scanner, uint64_t horizon_ns, uint64_t *known_ns);
/* After tracer_stop(). */
int call_scanner_finish(struct call_scanner *scanner, uint64_t end_ns);

/* The entries that it has reported in place of their threads. */
uint64_t call_scanner_entry_count(const struct call_scanner *scanner);
