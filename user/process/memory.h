/*
 * Reads of a live process that may never return: its memory can lie on a slow disk, or behind a
 * userfaultfd. A helper thread does them. If one sleeps for too long it fails with -ETIMEDOUT, and
 * so do that process's later reads, at once, until it is over. Other processes go on being read.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "core/out.h"

/* For one thread. */
struct process_reader;

struct process_reader *process_reader_new(void);
void process_reader_free(struct process_reader *reader);

/* A process, as of a time. */
struct process_memory {
    struct process_reader *reader;
    pid_t pid, tid; /* any thread that is alive; the first may have exited */
    /* Pages are cached, and those that were read after this time are used again. */
    uint64_t since_ns;
};

/*
 * Returns 0 if all was read, or a negative errno. A cached page costs a copy, and another a switch
 * of threads. Once the process has ended, its cached pages still answer.
 */
int process_memory_read(const struct process_memory *memory, uint64_t address, void *data,
                        size_t size_bytes);
/* Past the cache, and as far as it can: returns the bytes read, or a negative errno. */
ssize_t process_memory_read_bulk(const struct process_memory *memory, uint64_t address, void *data,
                                 size_t size_bytes);
/* Appends at most `most_bytes` of /proc/TID/NAME, for the files that wait on the memory's lock. */
int process_memory_read_proc(const struct process_memory *memory, const char *name,
                             size_t most_bytes, struct out *text);
