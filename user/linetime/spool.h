/*
 * Holds the line that is being timed. Its time is printed first and known last, so all of it must
 * wait: the first part in memory, and any more in a temporary file that has no name.
 */
#pragma once

#include "core/out.h"

#define SPOOL_MEMORY_BYTES MIB

struct spool {
    struct out head;
    int fd;
    uint64_t file_bytes;
};

#define SPOOL_EMPTY ((struct spool){.head = OUT_MEMORY, .fd = -1})

/* Keeps all of the data and returns 0, or none of it and returns a negative errno. */
int spool_append(struct spool *spool, const char *data, size_t size_bytes);
/* Reads from the file's part. Returns a length, which is 0 at the end, or a negative errno. */
long spool_read(const struct spool *spool, uint64_t offset, char *data, size_t size_bytes);
void spool_clear(struct spool *spool);
void spool_release(struct spool *spool);
