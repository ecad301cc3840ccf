/* The thread that keeps the rings empty. It only copies, and never looks at a process or a file. */
#pragma once

#include <semaphore.h>

#include "stacks/cpu_events.h"
#include "stacks/queue.h"

struct drain;

/*
 * It closes `queue` when the trace is over. Between MESSAGE_LAST_SECOND and the detaching it waits
 * a moment for `last_second_is_done`.
 */
struct drain *drain_new(struct queue *queue, size_t cpu_count, sem_t *last_second_is_done,
                        bool wants_rounds);
/* Once the queue is closed, if it was started. */
void drain_free(struct drain *drain);

struct merge_sink drain_sink(struct drain *drain);
/* It supplies the sideband and the callback itself. These two explain a failure on stderr. */
int drain_open_events(struct drain *drain, struct cpu_events_options options);
int drain_start(struct drain *drain);
/* Any thread: has it read the rings more often, until a little after this time. */
void drain_hurry(struct drain *drain, uint64_t mono_ns);
/* Asks the thread to end. */
void drain_interrupt(struct drain *drain);
/* Once the queue is closed. */
uint64_t drain_lost_for_memory(const struct drain *drain);
