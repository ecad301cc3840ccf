/*
 * Finds the timestamps in the lines of a trace, and the places where the trace says what the
 * date was. A scanner is a plain value: a copy of it can run ahead.
 */
#pragma once

#include "core/date.h"
#include "walltime/reader.h"
#include "walltime/settings.h"

/* The trace's own word that its clock read `clock_ns` at `date`. */
struct anchor {
    struct date date;
    int64_t clock_ns;
    uint64_t line_number;
    bool is_coarse; /* good to a second or so */
};

struct stamp {
    size_t end; /* in the line: where the date belongs */
    struct clock_reading reading;
    int error;        /* from reading_take() */
    bool starts_boot; /* the clock has started again, and earlier anchors no longer hold */
    bool wakes;       /* the first after a suspend, in which the clock may have stood still */
    int64_t slept_ns; /* how much of the last suspend the clock missed, if this line says; or -1 */
    bool has_anchor;
    struct anchor anchor;
};

struct scanner {
    enum stamp_format format; /* once unknown, settled by the first timestamp */
    enum reading_unit unit;
    const struct stamp_pattern *pattern;

    const char *line;
    struct cursor rest;
    uint64_t line_number;
    bool is_at_start, is_in_statement;
    int64_t latest_ns;
    bool is_suspending, is_waking;
    int64_t waking_gap_ns; /* how far the clock moved over the last suspend */
    bool is_waiting;       /* a date line has been seen, and no timestamp since */
    struct anchor waiting;
};

struct scanner scanner_start(const struct walltime_settings *settings);
/* Gives it a line, from which scanner_next() then takes one timestamp after another. */
void scanner_feed(struct scanner *scanner, const struct text_line *line);
bool scanner_next(struct scanner *scanner, struct stamp *stamp);
/* The line that it was given now lies at `text`. */
void scanner_move_line(struct scanner *scanner, const char *text);
