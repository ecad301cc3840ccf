/* The three sources of lines. Each runs to its end and returns the status to exit with. */
#pragma once

#include "core/target_options.h"
#include "linetime/report.h"

struct linetime_options {
    struct report_options report;
    struct target_options targets;
    uint64_t ring_bytes;
    bool explains;
};

#define INPUT_BYTES (128 * KIB)

int run_on_input(struct linetime_options *options, struct out *out);
int run_on_command(struct linetime_options *options, struct out *out);
int run_on_processes(struct linetime_options *options, struct out *out);
