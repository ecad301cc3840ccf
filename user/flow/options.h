/* flow's command line. */
#pragma once

#include "calls/plan.h"
#include "core/target_options.h"
#include "flow/functions/options.h"
#include "flow/output/writer.h"

enum flow_format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_CHROME,
};

enum flow_report {
    REPORT_EVENTS,
    REPORT_BY_CALL,
    REPORT_BY_PROCESS,
};

enum flow_language {
    LANGUAGE_NONE,
    LANGUAGE_PYTHON,
    LANGUAGE_PERL,
};

struct flow_options {
    struct target_options targets;
    struct call_selection selection;
    const char **patterns; /* of -f; the array is owned */
    size_t pattern_count, pattern_capacity;
    enum flow_language language;
    struct function_options functions;
    const char **paths; /* of -P; the array is owned */
    size_t path_count, path_capacity;
    bool wants_requests, wants_failures_only, wants_stacks, wants_why, wants_lines;
    const char *input_path; /* of --read */
    enum flow_format format;
    enum flow_report report;
    enum time_style time_style;
    const char *output_path;
    uint64_t duration_ns, least_ns, data_bytes, ring_bytes;
    uint64_t thread_count; /* 0 to suit the machine */
};

/* `options` must be zeroes. False means that the command is done, with `exit_status`. */
bool flow_options_parse(struct flow_options *options, int argc, char **argv, int *exit_status);
void flow_options_free(struct flow_options *options);

static inline bool flow_explains_calls(const struct flow_options *options)
{
    return options->wants_stacks || options->wants_why;
}

/* A faster call gets no stack and no waker. */
static inline uint64_t flow_least_explained_ns(const struct flow_options *options)
{
    return options->least_ns || options->report == REPORT_EVENTS ? options->least_ns : NS_PER_MS;
}
