/* The formats. Each takes events in order, and then the closing counts. */
#pragma once

#include <sys/types.h>

#include "core/json.h"
#include "core/wallclock.h"
#include "flow/event.h"

enum time_style {
    TIME_WALL,
    TIME_MONO,
    TIME_RELATIVE,
    TIME_DELTA,
};

struct writer_options {
    struct out *out;
    const struct wallclock *wallclock;
    enum time_style time_style;
    bool shows_files, shows_names, uses_colour;
    bool is_saved;                 /* the events are read from a file */
    bool has_requests;             /* they have their own heading, so an empty listing needs none */
    unsigned cpu_width, tid_width; /* 0 if not known */
    bool is_json;                  /* for the tables of -c */
    uint64_t least_ns;             /* the same */
    uint64_t least_wait_ns;        /* for the waits of -c --why */
};

struct closing_counts {
    uint64_t events, lost, late, skipped;
    uint64_t lost_other; /* forks, execs, exits, signals and kernel threads' requests */
    uint64_t hidden;
    uint64_t mono_ns;
    bool saw_syscall;
};

/* The first member of each format's own struct. */
struct writer {
    struct writer_options options;
    struct datetime datetime;
    uint64_t first_ns;
    void (*take)(void *writer, const struct event *event);
    /*
     * For formatters.h, `take` in two parts; either may be NULL. The second needs nothing of
     * earlier events but `first_ns`, so another writer can do it.
     */
    void (*prepare)(void *writer, const struct event *event);
    void (*format)(void *writer, const struct event *event);
    void (*finish)(void *writer, const struct closing_counts *counts);
    void (*release)(void *writer); /* may be NULL */
};

/* Each gives NULL when memory is short. */
struct writer *text_writer_new(const struct writer_options *options);
struct writer *json_writer_new(const struct writer_options *options);
struct writer *chrome_writer_new(const struct writer_options *options);
struct writer *call_table_new(const struct writer_options *options);
/* Adds syscalls that the kernel summed. */
void call_table_add_sum(struct writer *table, const char *name, const struct call_sum *sum);
struct writer *process_table_new(const struct writer_options *options);
void writer_free(struct writer *writer);

/* For the formats. */
void *writer_allocate(size_t size_bytes, const struct writer_options *options);
/* The fields that a call's entry and exit share, with no kind or name. */
void write_json_call_fields(struct json *json, const struct call *call);
void write_json_counts(struct json *json, const struct closing_counts *counts);
void write_json_summary(void *writer, const struct closing_counts *counts);
/* A duration, right-aligned. */
void write_duration_column(struct out *out, uint64_t duration_ns, size_t width);
/* The same, after a '>' if it is a lower bound. */
void write_bound_column(struct out *out, uint64_t duration_ns, bool is_lower_bound, size_t width);
