/* What flow makes of finished requests, live or read from a file: events, or the table of -c. */
#pragma once

#include "flow/report.h"
#include "flow/requests/formats.h"

/* Start it as zeroes, with its output. */
struct request_report {
    struct flow_output *output;
    struct request_sums *sums;
    struct listing_state listing;
};

/* Whether -Z and --min let it through. */
bool request_report_wants(const struct request_report *report, const struct request *request);
/* Adds an answered request to the table. */
void request_report_count(struct request_report *report, const struct request *request);
/* Takes `shown`, and passes it to the output. */
void request_report_show(struct request_report *report, struct shown_request *shown);
/* Just before flow_output_finish(). `counts` may be NULL. */
void request_report_finish(struct request_report *report, const struct request_counts *counts);
/* After the output. */
void request_report_free(struct request_report *report);
