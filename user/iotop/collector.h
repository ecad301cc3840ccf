/*
 * Runs the BPF programs and feeds the ledger, one interval at a time. Functions that return an int
 * give 0, or explain on stderr and give a negative errno.
 */
#pragma once

#include "core/tracer.h"
#include "iotop/accounts.h"

struct collector;

/* Attaches and takes the baseline. On failure it returns NULL and sets the status to exit with. */
struct collector *collector_new(struct options *options, int *exit_status);
void collector_free(struct collector *collector);

struct tracer *collector_tracer(const struct collector *collector);
struct accounts *collector_accounts(struct collector *collector);

/* Closes an interval. After the last one, nothing more is counted. */
int collector_tick(struct collector *collector, bool is_last);
/*
 * Starts the view by file or by device afresh, for one process or for all (0). Any other kind
 * stops the counting by file, and its cost.
 */
int collector_follow_files(struct collector *collector, enum view_kind kind, pid_t pid);
