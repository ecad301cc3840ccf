/* The batch formats. Each writes one report, and leaves errors in `out`. */
#pragma once

#include "iotop/report.h"

struct text_style {
    bool has_summary, has_titles, has_timestamps;
};

void write_text(struct out *out, struct io_report *report, const struct text_style *style);
/* `type` is "interval" or "total". */
void write_json(struct out *out, struct io_report *report, const char *type);
void write_csv(struct out *out, struct io_report *report, bool has_titles);
