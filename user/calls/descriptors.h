/*
 * What one thread's descriptors name. The kernel side sends a name when it changes, and keeps a
 * cache of the same shape, so every record of the thread must be decoded, in order.
 */
#pragma once

#include "calls/items.h"
#include "core/out.h"

struct descriptor {
    int fd;
    struct out path;        /* as /proc/PID/fd would give it, unescaped */
    struct out socket_path; /* of a Unix socket or its peer, unescaped; may be empty */
    /* For people, escaped: "3</data/a.db>", "4<TCP:[10.0.0.1:40->10.0.0.5:22]>". */
    struct out label;
};

/* Start it as zeroes. */
struct descriptors {
    struct descriptor **slots; /* up to NAMED_FILES, as far as they have been used */
    size_t slot_count;
};

void descriptors_learn(struct descriptors *descriptors, const struct item *item);
/* NULL if the descriptor is not open, or was never named. */
const struct descriptor *descriptors_find(const struct descriptors *descriptors, int fd);
void descriptors_clear(struct descriptors *descriptors);
