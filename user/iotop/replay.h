/*
 * Feeds the ledger from a recording, for --read. Functions that return an int explain a failure on
 * stderr, and give a negative errno.
 */
#pragma once

#include "iotop/accounts.h"

struct replay;

/* Explains on stderr if it returns NULL. */
struct replay *replay_new(const struct options *options);
void replay_free(struct replay *replay);
struct accounts *replay_accounts(struct replay *replay);

/* Closes the stretch's next interval that was recorded. Returns 1, or 0 if there is none. */
int replay_next(struct replay *replay);

enum replay_move {
    REPLAY_LATER,
    REPLAY_EARLIER,
    REPLAY_LONGER,
    REPLAY_SHORTER,
    REPLAY_WHOLE, /* the stretch that was asked for */
};

/*
 * For the screen: starts the accounts afresh with another interval, which may lie outside the
 * stretch. Returns 1, or 0 if there is nowhere to go.
 */
int replay_move(struct replay *replay, enum replay_move move);
