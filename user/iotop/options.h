/* The command line. */
#pragma once

#include "net/listen.h"
#include "core/target_options.h"
#include "iotop/columns.h"

enum iotop_format {
    FORMAT_SCREEN,
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_CSV,
    FORMAT_NONE, /* --prometheus alone */
};

/* Which rows to show, and how. The screen changes its own copy. */
struct row_selection {
    enum column_id sort;
    bool is_reversed, only_active, is_total;
    bool in_kilobytes, has_full_titles, has_lifetime;
    size_t max_rows;    /* 0 for all */
    const char *filter; /* text that a row's name, user or PID must contain; may be NULL */
};

struct options {
    struct target_options targets;
    enum iotop_format format;
    enum view_kind view;
    struct row_selection selection;
    uint64_t interval_ns, iterations; /* 0 iterations for no end */
    uid_t *uids;
    size_t uid_count, uid_capacity;
    bool has_timestamps;
    unsigned quietness;
    const char *output;
    uint64_t ring_bytes;
    uint32_t max_files;
    const char *recording, *from, *to; /* with a recording, an interval of 0 is the whole stretch */

    bool serves_metrics;
    struct listen_address metrics_address;
    enum view_kind metrics_view;
};

/* False if the command must exit at once, with `exit_status`. Release the options either way. */
bool options_parse(struct options *options, int argc, char **argv, int *exit_status);
void options_release(struct options *options);
