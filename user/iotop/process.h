/* A process's names, shared by its own row and those of its threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/iotop/iotop.h"
#include "core/table.h"

struct process_key {
    uint64_t pid, start_ns;
};

struct process {
    struct process_key key;
    struct table *index;
    uint32_t references;
    bool is_kernel_thread;
    char comm[COMM_BYTES];
    uint64_t comm_ns;
    char *title;                     /* the command line, blanks between its words; or NULL */
    uint64_t alive_tick, title_tick; /* when it was last seen, and its title last read */
};

/* The index holds each process for as long as something refers to it. */
struct table *process_index_new(void);
/* Gives a new reference, or NULL when memory is short. */
struct process *process_get(struct table *index, const struct io_owner *owner);
void process_put(struct process *process);

/* Takes the name in `owner`, unless a later one is known. */
void process_rename(struct process *process, const struct io_owner *owner);
/* From words that end in NULs. An empty title leaves the last one standing. */
void process_set_title(struct process *process, const char *words, size_t size_bytes);
/* Reads the title from /proc, if the process was alive at `tick` and that was not yet done. */
void process_refresh_title(struct process *process, uint64_t tick);
/* The title without the program's directory, or NULL. */
const char *process_short_title(const struct process *process);
