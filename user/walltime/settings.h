/* What the command line asked of walltime. */
#pragma once

#include <time.h>

#include "walltime/reading.h"

enum stamp_format {
    STAMPS_ORACLE,
    STAMPS_DMESG,
    STAMPS_PERF,
    STAMPS_FTRACE,
    STAMPS_MATCH,
    STAMPS_UNKNOWN,
};

struct walltime_settings {
    enum reading_unit unit;
    clockid_t clock;
    const char *clock_name;
    int64_t origin_ns; /* from --origin, or else this machine's */
    bool has_unit, has_origin, is_utc, is_reverse;
    enum stamp_format format;
    struct stamp_pattern *pattern;
};
