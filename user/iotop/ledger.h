/* The accounting: turns the kernel's readings and records into the rows of each open view. */
#pragma once

#include <sys/types.h>

#include "io/devices.h"
#include "iotop/view.h"

struct ledger_options {
    struct view_limits limits;
    const uid_t *uids; /* borrowed; with none, every user counts */
    size_t uid_count;
    /* Called once for each new row, and may be NULL. It can name the row. */
    void (*on_new_row)(void *context, enum view_kind kind, struct io_row *row);
    void *context;
};

struct ledger;

struct ledger *ledger_new(const struct ledger_options *options);
void ledger_free(struct ledger *ledger);
/* 0, or -ENOMEM once memory has run short anywhere. */
int ledger_error(const struct ledger *ledger);

/* Starts the view afresh. Returns 0 or -ENOMEM. */
int ledger_open_view(struct ledger *ledger, enum view_kind kind);
void ledger_close_view(struct ledger *ledger, enum view_kind kind);
/* NULL unless it is open. */
struct view *ledger_view(const struct ledger *ledger, enum view_kind kind);

/* What a thread had done when we started: none of it counts, except as its history. */
void ledger_add_baseline(struct ledger *ledger, const struct io_snapshot *snapshot);
void ledger_add_reading(struct ledger *ledger, const struct io_reading *reading);
void ledger_add_title(struct ledger *ledger, const struct io_owner *owner, const char *words,
                      size_t size_bytes);
void ledger_add_request(struct ledger *ledger, const struct block_origin *request,
                        uint64_t latency_ns);
/* The I/O of threads whose last reading was lost. */
void ledger_add_unnamed(struct ledger *ledger, const struct io_counts *counts);
/* A NULL key stands for the files of `type` that the kernel's table had no room for. */
void ledger_add_file(struct ledger *ledger, const struct file_key *key, enum io_type type,
                     const struct file_counts *counts);
void ledger_name_file(struct ledger *ledger, const struct file_id *id, const char *path,
                      enum path_kind kind);

/* What a process did in the open interval, as a recording has it. */
struct ledger_entry {
    struct io_owner owner;
    const char *cmdline;
    struct io_counts counts;
    bool is_alive, has_exited; /* neither, if it went on under another name */
};

void ledger_add_entry(struct ledger *ledger, const struct ledger_entry *entry);
/* The same for a device, by any number that is its own. */
void ledger_add_device(struct ledger *ledger, uint32_t device, const struct device_counts *counts);

/* Every thread that was alive at `snapshot_ns` must have been read since the last call. */
void ledger_close_interval(struct ledger *ledger, uint64_t snapshot_ns, uint64_t duration_ns);

/* The sum over all tasks, in the last interval or since the start. */
const struct tally *ledger_sum(const struct ledger *ledger, bool is_total);
/* Last readings that came so late that they could not be told from what was already counted. */
uint64_t ledger_late_exits(const struct ledger *ledger);

/* Whether the options let this user's I/O in. */
bool ledger_counts_user(const struct ledger *ledger, uid_t uid);
