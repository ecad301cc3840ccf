/* The names of the processes in the ledger, shared by a process's row and those of its threads. */
#pragma once

#include "bpf/io/owner.h"
#include "process/processes.h"

struct processes *titles_new(void);
/* Gives a new reference, or NULL when memory is short. */
struct process *titles_get(struct processes *titles, const struct io_owner *owner);

/* Takes the name in `owner`, unless a later one is known. */
void title_rename(struct process *process, const struct io_owner *owner);
/* Says that it lives on this machine at `tick`. The first time, that reads its command line. */
void title_note_alive(struct process *process, uint64_t tick);
/* Reads the command line again, if the process was alive at `tick` and that was not yet done. */
void title_refresh(struct process *process, uint64_t tick);
/* The command line without the program's directory, or NULL. */
const char *process_short_title(const struct process *process);
