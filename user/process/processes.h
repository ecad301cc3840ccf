/*
 * Who a PID is. A process is known by its PID and its start, so a reused PID is another process.
 * Nothing here reads the machine: see procfs.h for that, and tracker.h to follow the kernel.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "bpf/core/core.h"
#include "core/table.h"

/* Its user may set all but `pid`, `serial`, `cmdline` and the last three. */
struct process {
    pid_t pid, parent;
    uint64_t start_ns; /* of its first thread, by the records' clock; 0 if it is not known */
    uint64_t serial;   /* new for each process and each exec, and never reused in one table */
    char comm[PROCESS_NAME_BYTES];
    char *cmdline;          /* with blanks between its words; or NULL */
    unsigned cmdline_count; /* how often that was set */
    uint64_t cgroup_id;
    bool is_kernel_thread, has_exited;
    void *data; /* `data_bytes` for the table's user, zeroes at first */

    struct processes *table;
    struct process *earlier; /* with the same PID */
    unsigned references;
};

struct processes_options {
    size_t data_bytes;
    void *context;
    /* May be NULL. The serial is at its end: by an exec, or because the process is being freed. */
    void (*program_ends)(void *context, struct process *process);
};

struct processes *processes_new(const struct processes_options *options);
/* Frees the processes that are still held, too. */
void processes_free(struct processes *processes);

/* The newest process with this PID, or NULL. Gives no reference. */
struct process *processes_find(const struct processes *processes, pid_t pid);
/*
 * Visits the newest process of each PID. The loop may release the one that it is at:
 *     for (struct table_cursor at = {0}; (process = processes_next(processes, &at));)
 */
struct process *processes_next(const struct processes *processes, struct table_cursor *cursor);

/* These three give a reference, or NULL when memory is short. */
struct process *processes_add(struct processes *processes, pid_t pid, uint64_t start_ns);
/* Adds it unless it is known. One whose start was not known is taken to be the same. */
struct process *processes_get(struct processes *processes, pid_t pid, uint64_t start_ns);
/* The child has its parent's names and cgroup. */
struct process *process_fork(struct process *parent, pid_t pid, uint64_t start_ns);

void process_hold(struct process *process);
/* The last release frees it. NULL is allowed. */
void process_release(struct process *process);

/* It runs another program: a new serial, and no command line yet. */
void process_exec(struct process *process);
/* From words that end in NULs. An empty line leaves the last one standing. */
void process_set_cmdline(struct process *process, const char *words, size_t size_bytes);
