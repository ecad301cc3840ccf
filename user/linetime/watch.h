/* The kernel's part in -p and --explain. Failures are explained on stderr. */
#pragma once

#include "core/tracer.h"
#include "linetime/run.h"
#include "linetime/terminal.h"

struct watch;

/*
 * Loads and attaches. With a `terminal`, CMD is forked onto it and the caller reads the text;
 * without, the watch gives the report what the targets write. NULL sets the status to exit with.
 */
struct watch *watch_new(struct linetime_options *options, struct terminal *terminal,
                        int *exit_status);
void watch_free(struct watch *watch);
struct tracer *watch_tracer(const struct watch *watch);

/* Borrows the report. Returns 0 or a negative errno. */
int watch_start(struct watch *watch, struct line_report *report);
/* False once the trace is over. */
bool watch_poll(struct watch *watch, int timeout_ms);
/* Delivers what is left. */
void watch_stop(struct watch *watch);
/* Says on stderr what was missed, if anything was. */
void watch_report_losses(const struct watch *watch);
