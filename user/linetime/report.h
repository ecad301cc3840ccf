/* Everything between timed input and standard output, whichever the input's source. */
#pragma once

#include "core/wallclock.h"
#include "linetime/causes.h"
#include "linetime/steps.h"

struct report_options {
    enum step_order order;
    uint64_t min_ns;
    uint64_t slow_ns; /* from here a step stands out, and is explained */
    size_t slowest_count;
    bool is_json, shows_wallclock, shows_totals;
    bool shows_prompts; /* on stderr, if the pending line cannot be seen otherwise */
};

/* Is asked about each slow step, in order. */
struct step_explainer {
    void (*explain)(void *context, uint64_t begin_ns, uint64_t end_ns, struct causes *causes);
    void *context;
};

struct line_report;

/* Borrows `out` and `clock`. NULL if memory is short. */
struct line_report *report_new(const struct report_options *options, struct out *out,
                               const struct wallclock *clock, uint64_t start_ns);
void report_free(struct line_report *report);
void report_set_explainer(struct line_report *report, struct step_explainer explainer);

void report_feed(struct line_report *report, const char *data, size_t size_bytes, uint64_t now_ns,
                 struct line_writer writer);
/* Ends a line that is open, because what comes next is no part of it. */
void report_break_line(struct line_report *report);
/* Marks the place where some of the input could not be had. The time after it is not a line's. */
void report_gap(struct line_report *report, uint64_t size_bytes, uint64_t now_ns);
/* When the step in progress began. */
uint64_t report_step_begin_ns(const struct line_report *report);

/* Call it before waiting for input. Returns the longest that may be waited in ms, or -1. */
int report_flush(struct line_report *report, uint64_t now_ns);
/* The pending line, the slowest and the totals. */
void report_finish(struct line_report *report, uint64_t now_ns);
