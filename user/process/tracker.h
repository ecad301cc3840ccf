/*
 * The traced processes and their code, as they were at the time of the event in hand. A process is
 * followed through the records of bpf/process and the mappings of sideband.h. One whose past is
 * unknown is read from /proc, through a reader that gives up on a process that is stuck.
 */
#pragma once

#include "bpf/process/process.h"
#include "process/binaries.h"
#include "process/memory.h"
#include "process/processes.h"
#include "symbols/maps.h"

struct process_tracker_options {
    bool wants_mappings;
    void *context;
    /* Any may be NULL. The first two are those of processes.h and binaries.h. */
    void (*program_ends)(void *context, struct process *process);
    void (*binary_unused)(void *context, struct binary *binary);
    void (*warn)(void *context, const char *text);
};

struct code_place {
    struct binary *binary; /* NULL in generated code */
    uint64_t address;      /* in the binary, or UNKNOWN_ADDRESS; in generated code, the pc */
};

#define UNKNOWN_ADDRESS UINT64_MAX

struct process_tracker;

struct process_tracker *process_tracker_new(const struct process_tracker_options *options);
void process_tracker_free(struct process_tracker *tracker);

/*
 * Functions that give a process give no reference, and NULL if it is unknown or memory is short.
 * The tracker holds each until two or three seconds after its exit.
 */

/* Follows a process from its next exec. */
void process_tracker_expect(struct process_tracker *tracker, pid_t pid);
/* Reads a running process and opens its files now, in case it ends before it is first met. */
struct process *process_tracker_adopt(struct process_tracker *tracker, pid_t pid);

/* Takes a RECORD_PROCESS_*. Gives the child of a fork, and the process of an exec. */
struct process *process_tracker_take(struct process_tracker *tracker, const struct record *record);
/* An exec begins, then makes its mappings, and then has its record. */
void process_tracker_begin_exec(struct process_tracker *tracker, pid_t pid);
struct process *process_tracker_add_mapping(struct process_tracker *tracker, pid_t pid, pid_t tid,
                                            const struct mapping *mapping);
/* Events went missing, so every process is read again when it is next met. */
void process_tracker_distrust(struct process_tracker *tracker);
/* About once a second. */
void process_tracker_sweep(struct process_tracker *tracker);

/* The process of a record, with its code. A thread in mid-exec or mid-exit is not settled. */
struct process *process_tracker_meet(struct process_tracker *tracker, const struct record *header,
                                     const struct process_identity *identity, bool is_settled);
/* A process with its names, and perhaps not its code. A start of 0 means the newest of the PID. */
struct process *process_tracker_get(struct process_tracker *tracker, pid_t pid, uint64_t start_ns);

/* Of a tracker's processes. */

/* Its cgroup's path, or "". It lasts until the next call. */
const char *process_cgroup(const struct process *process);
/* As the last record gave it. */
const struct process_identity *process_last_identity(const struct process *process);
/* As of the last record. */
struct process_memory process_memory_of(const struct process *process);

/* False if no code is mapped there. */
bool process_locate(struct process *process, uint64_t pc, struct code_place *place);
/* For a stack that met an unknown address. True if /proc was read again, which is kept rare. */
bool process_reread(struct process *process);
/* `bias` is an address in the process, less the same in the binary. */
typedef void binary_visitor(void *context, struct binary *binary, uint64_t bias);
/* Opens and visits its ELF files, unless it has mapped none since the last call. */
void process_each_binary_if_changed(struct process *process, binary_visitor *visit, void *context);
