/*
 * The chunks of a recording that are still to be pushed. It has a connection of its own to a file
 * that this process has open as a store. Failures are explained on stderr.
 */
#pragma once

#include "recording/recording.h"

/* Unsent samples of one mode and rate, from one minute. */
struct parcel {
    enum sample_mode mode;
    unsigned hertz;
    int64_t from_ns, to_ns;
};

struct outbox;

struct outbox *outbox_open(const char *path);
void outbox_close(struct outbox *outbox);

/* Picks the oldest parcel. Returns 1, 0 if there is none, or a negative errno. */
int outbox_next(struct outbox *outbox, struct parcel *parcel);
/* Once after outbox_next(): its rows, which like their stacks last until that is next called. */
int outbox_read(struct outbox *outbox, recording_visit *visit, void *context);
struct stacks *outbox_stacks(const struct outbox *outbox);
/* Notes in the file that the parcel has gone. False, in silence, if the file cannot be written. */
bool outbox_mark_sent(struct outbox *outbox);
