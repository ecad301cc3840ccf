/* Makes room in a recording. Call these inside a transaction; a failure is left in the database. */
#pragma once

#include "recording/database.h"

/* What the file would weigh without its free pages. */
uint64_t retention_used_bytes(struct database *database);

/*
 * Drops the oldest single samples, leaving their minutes' sums, until about `wanted_bytes` are
 * freed or `kept_bytes` of them remain.
 */
void retention_merge_oldest(struct database *database, uint64_t wanted_bytes, uint64_t kept_bytes);

/*
 * The time that lies `keep_ns` back. A break in the recording counts for at most half of that, so
 * that a clock which leaps ahead cannot empty the file at a stroke.
 */
int64_t retention_cutoff_ns(struct database *database, int64_t now_ns, uint64_t keep_ns);
/* The time before which lies about `fraction` of the chunks' bytes. */
int64_t retention_oldest_part_ns(struct database *database, double fraction);
/* Drops all that is older. Returns whether any chunk or request went. */
bool retention_drop_before(struct database *database, int64_t cutoff_ns);
/* Drops the oldest slow requests beyond a size. Returns whether any went. */
bool retention_limit_requests(struct database *database, uint64_t limit_bytes);

/* Drops the stacks, frames, names, threads, processes and runs that nothing uses any more. */
void retention_sweep(struct database *database, int64_t current_run);
