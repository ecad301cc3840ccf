/* What the keys change and the drawing shows. */
#pragma once

#include "iotop/report.h"
#include "iotop/screen/terminal.h"

#define FILTER_BYTES 64

/* A list of rows, and the place in it. */
struct place {
    enum view_kind kind;
    struct row_selection selection;
    char filter[FILTER_BYTES];
    size_t cursor, top;
    bool follows_row; /* once moved, the cursor stays with its row as the order changes */
    union io_row_key followed;
};

struct screen {
    struct collector *collector; /* one of these two is NULL */
    struct playback *playback;
    const struct options *options;
    struct io_report report;
    struct place place;
    /* While one process's files are shown: which, and the place to go back to. */
    pid_t focus_pid;
    char focus_name[128];
    struct place outer;
    bool is_paused, shows_help, edits_filter;
    const char *cgroup_fault;
    const char *hint; /* shown until the next key */
    size_t page_rows;
};

/* The row under the cursor, or NULL. */
static inline const struct io_row *screen_selected_row(const struct screen *screen)
{
    return screen->place.cursor < screen->report.count
               ? screen->report.entries[screen->place.cursor].row
               : NULL;
}
