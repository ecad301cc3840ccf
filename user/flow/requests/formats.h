/* A request in each of flow's formats. `event->data` is a struct shown_request. */
#pragma once

#include "flow/output/writer.h"
#include "flow/requests/shown.h"
#include "requests/counts.h"

/* What the lines of one listing share. Start it as zeroes. */
struct listing_state {
    uint64_t first_ns, previous_ns;
    uint64_t last_id; /* of the Trace Event format */
};

void write_request_heading(const struct writer *writer);
void write_request_text(struct writer *writer, const struct event *event);
void write_request_json(struct writer *writer, struct json *json, const struct event *event);
void write_request_chrome(struct writer *writer, struct json *json, const struct event *event);

/* The table of -c, which sorts `sums`. */
void write_request_table(const struct writer *writer, struct request_sum *sums, size_t count);
void write_request_counts_json(struct out *out, const struct request_counts *counts);
