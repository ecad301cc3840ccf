/*
 * Rows of one kind, with their last interval and their totals. Rows that are gone are kept up to a
 * limit, past which the smallest are folded into one, so the rows always add up to the whole.
 */
#pragma once

#include <stddef.h>

#include "iotop/tally.h"
#include "iotop/titles.h"

enum view_kind {
    BY_PROCESS,
    BY_THREAD,
    BY_COMMAND,
    BY_USER,
    BY_CGROUP,
    BY_FILE,
    BY_DEVICE,
    VIEW_KIND_COUNT,
};

/* Ends with NULL. */
extern const char *const view_names[VIEW_KIND_COUNT + 1];

/* Whether the rows are made of tasks, which live and exit. */
static inline bool view_has_tasks(enum view_kind kind)
{
    return kind < BY_FILE;
}

static inline bool view_has_pids(enum view_kind kind)
{
    return kind <= BY_THREAD;
}

static inline bool view_is_recorded(enum view_kind kind)
{
    return kind != BY_THREAD && kind != BY_FILE;
}

union io_row_key {
    uint64_t words[3];
    char comm[COMM_BYTES];
    struct file_id file;
};

#define HISTORY_TICKS 16
#define MAX_GONE_ROWS 10000

struct io_row {
    union io_row_key key;
    struct tally total;
    struct tally *interval; /* the last closed one; NULL if nothing happened in it */
    struct tally *pending;  /* the open one */
    struct proc_io *before; /* what it did before we started, if that was asked for */
    struct process *process;
    char *name; /* a file's path, or the name of a user, cgroup or device */
    uint32_t pid, tid, uid;
    uint32_t processes; /* alive at `alive_tick` */
    char comm[COMM_BYTES];
    uint64_t seen_ns;
    uint64_t alive_tick;          /* the last at which one of its threads was read */
    uint64_t touched_tick;        /* the last in which anything was said about it */
    uint64_t news_tick;           /* the last closed one in which it lived, did I/O or exited */
    float history[HISTORY_TICKS]; /* bytes per second, the latest first */
    uint8_t path_kind;
    bool has_ended; /* its exit was seen */
    bool is_gone;   /* as of the last closed interval */
    bool is_other;
};

struct view_limits {
    size_t gone_rows;      /* kept for their totals */
    unsigned linger_ticks; /* for which a row that is gone is still listed */
};

/* Only view.c changes it. Ticks count from 1, and `tick` is the interval that is open. */
struct view {
    enum view_kind kind;
    struct view_limits limits;
    struct table *rows; /* union io_row_key to struct io_row * */
    struct io_row other;
    uint64_t folded_rows;
    uint64_t tick, duration_ns;
    size_t newly_ended;
    bool has_made_room;
    int error; /* -ENOMEM, once memory has run short */
};

struct view *view_new(enum view_kind kind, const struct view_limits *limits, uint64_t tick);
void view_free(struct view *view);

/* The key's row, made if need be; the "other" row when memory is short. */
struct io_row *view_row(struct view *view, const union io_row_key *key);
/* Where to add the I/O of the open interval. */
struct tally *view_pending(struct view *view, struct io_row *row);
/* Notes an exit. This may fold rows, `row` included. */
void view_end_row(struct view *view, struct io_row *row);
/* Closes the interval. The threads that were alive at `snapshot_ns` have been read. */
void view_close_interval(struct view *view, uint64_t snapshot_ns, uint64_t duration_ns);
/* Folds down to the limit exactly, the last interval's rows included. */
void view_finish(struct view *view);

/* Never NULL. */
const struct tally *row_tally(const struct io_row *row, bool is_total);
/* Whether the row belongs in a list of the last interval, or of the totals. */
bool view_lists(const struct view *view, const struct io_row *row, bool is_total);
