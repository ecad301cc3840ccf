/* What /proc says of a living process. Functions return 0 or a negative errno. */
#pragma once

#include "process/memory.h"
#include "process/processes.h"

struct process_stat {
    pid_t parent;
    char comm[PROCESS_NAME_BYTES];
    uint64_t start_ns;    /* by the records' clock, but only to within a tick */
    uint64_t cpu_ns;      /* of all its threads, past and present */
    uint64_t start_stack; /* an exec moves it; 0 if the thread has no memory */
    bool is_kernel_thread;
};

/* `pid` may be any thread of the process. */
int procfs_read_stat(pid_t pid, struct process_stat *stat);
/* The same from the file's text. */
int procfs_parse_stat(const char *text, struct process_stat *stat);

/*
 * Reads at most `most_bytes` of the command line. It lies in the process's memory, so with no
 * `reader` this may block.
 */
int procfs_read_cmdline(struct process *process, struct process_reader *reader, size_t most_bytes);
/* Adds a process that is older than the trace, with its parent, names and approximate start. */
struct process *procfs_add_process(struct processes *processes, pid_t pid,
                                   struct process_reader *reader, size_t cmdline_bytes);
