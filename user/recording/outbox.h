/*
 * The chunks of a recording that are still to be pushed. It reads through a connection of its own,
 * on another thread than the store's, and writes through the store's. Failures are explained on
 * stderr.
 */
#pragma once

#include "recording/store.h"

/* Unsent samples of one mode and rate, from one minute. */
struct unsent_range {
    enum sample_mode mode;
    unsigned hertz;
    int64_t from_ns, to_ns;
};

struct outbox;

struct outbox *outbox_open(struct store *store);
void outbox_close(struct outbox *outbox);

/* Picks the oldest range. Returns 1, 0 if there is none, or a negative errno. */
int outbox_next(struct outbox *outbox, struct unsent_range *range);
/* Once after outbox_next(): its rows, which like their stacks last until that is next called. */
int outbox_read(struct outbox *outbox, recording_visit *visit, void *context);
struct stacks *outbox_stacks(const struct outbox *outbox);
/* Notes in the file that the range was sent. False, in silence, if the file cannot be written. */
bool outbox_mark_sent(struct outbox *outbox);
