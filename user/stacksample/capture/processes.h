/*
 * The sampled processes and their code, as they were at the time of the event in hand. A process
 * is followed through its forks, execs and mappings; one whose past is unknown is read from /proc.
 */
#pragma once

#include "stacksample/capture/queue.h"
#include "symbols/maps.h"

struct process;
struct processes;

struct processes *processes_new(struct queue *queue, bool wants_mappings);
void processes_free(struct processes *processes);

/* Follows a process from its next exec. */
void processes_expect(struct processes *processes, pid_t pid);

/* Reads a running process and opens its files now, in case it ends before its first sample is read.
 */
void processes_adopt(struct processes *processes, pid_t pid);

void processes_note_fork(struct processes *processes, const struct process_record *record);
/* An exec begins, then makes its mappings, and then is noted. */
void processes_begin_exec(struct processes *processes, pid_t pid);
void processes_add_mapping(struct processes *processes, pid_t pid, pid_t tid,
                           const struct mapping *mapping);
void processes_note_exec(struct processes *processes, const struct exec_record *record);
void processes_note_exit(struct processes *processes, const struct process_record *record);
/* Events went missing, so every process is read again before its next sample. */
void processes_distrust(struct processes *processes);
/* About once a second. */
void processes_sweep(struct processes *processes);

/* The sample's process, announced in the queue. It lasts until the next call above. May be NULL. */
struct process *processes_for_sample(struct processes *processes,
                                     const struct sample_record *sample, int64_t unix_ns);
uint64_t process_serial(const struct process *process);
/* False if no code is mapped there. */
bool process_locate(struct process *process, uint64_t pc, struct raw_frame *frame);
/* For a sample that met an unknown address. True if /proc was read again, which is kept rare. */
bool process_reread(struct process *process);
