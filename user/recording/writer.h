/* What transactions.c, file.c and append.c share. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "recording/rows.h"
#include "recording/store.h"

struct store {
    struct store_options options;
    /* Held for each transaction, so that the pusher can mark what it sent on this connection. */
    pthread_mutex_t lock;
    struct database *database;
    char *real_path;
    int lock_fd;
    bool has_made_file;
    off_t file_bytes; /* as of the last commit */
    bool is_damaged;
    const char *loss; /* what became of the file, until a new one has been started */
    atomic_uint file_number;
    struct out scratch;
    char failure[DATABASE_REASON_BYTES];

    int64_t run;
    int64_t span, span_to_ns; /* the span that is growing, or 0 */

    int64_t cutoff_ns, swept_ns, merged_minute;
    bool needs_sweep, has_warned_of_size;
};

/* file.c. Opens the file and starts a run in it; on failure it fills in `reason`. */
int store_open_file(struct store *store, char reason[DATABASE_REASON_BYTES]);
/* Before a transaction. A failure is left in the database. */
void store_follow_file(struct store *store);
/* After one. */
void store_note_file(struct store *store);
void store_close_file(struct store *store);
