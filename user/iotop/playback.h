/*
 * Feeds the ledger from a recording, for --read. Functions that return an int explain a failure on
 * stderr, and give a negative errno.
 */
#pragma once

#include "iotop/accounts.h"

struct playback;

/* Explains on stderr if it returns NULL. */
struct playback *playback_new(const struct options *options);
void playback_free(struct playback *playback);
struct accounts *playback_accounts(struct playback *playback);

/* Closes the stretch's next interval that was recorded. Returns 1, or 0 if there is none. */
int playback_next(struct playback *playback);
/* Lets go of the file until the next move. A recorder's log grows for as long as it is held. */
void playback_rest(struct playback *playback);

enum playback_move {
    PLAYBACK_LATER,
    PLAYBACK_EARLIER,
    PLAYBACK_LONGER,
    PLAYBACK_SHORTER,
    PLAYBACK_WHOLE, /* the stretch that was asked for */
};

/*
 * For the screen: starts the accounts afresh with another interval, which may lie outside the
 * stretch, or have been recorded since. Returns 1, or 0 if there is nowhere to go.
 */
int playback_move(struct playback *playback, enum playback_move move);
