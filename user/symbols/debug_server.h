/*
 * Debug files from the servers that DEBUGINFOD_URLS names. One thread downloads them in turn, so
 * that a caller chooses how long to wait. Any thread may call these.
 */
#pragma once

#include "symbols/image.h"

/* How long all the files of one report may be waited for: DEBUGINFOD_MAXTIME, or half a minute. */
uint64_t debug_server_patience_ns(void);

/*
 * Asks for a file, unless that was done lately, and waits for it, with progress on stderr. Returns
 * 0 and sets `image`, -EAGAIN while it is on its way, or -ENOENT; so too if no server is named.
 * `path` is the object's, for messages.
 */
int debug_server_fetch(const struct build_id *id, const char *path, uint64_t patience_ns,
                       struct image **image);
