/* The pipeline's second stage: follows processes, and turns stacks into addresses and texts. */
#pragma once

#include "stacks/hosting.h"
#include "stacks/messages.h"
#include "stacks/options.h"

struct unwinder;

/* Borrows the options, and writes to `output`. */
struct unwinder *unwinder_new(const struct stack_pipeline_options *options, size_t cpu_count,
                              struct queue *output);
/* Its last messages hand over the binaries. */
void unwinder_free(struct unwinder *unwinder);

struct hosting *unwinder_hosting(const struct unwinder *unwinder);
struct process_tracker *unwinder_tracker(const struct unwinder *unwinder);
uint64_t unwinder_lost_for_memory(const struct unwinder *unwinder);
/* Whether something has been sent that should not wait for the end of the trace. */
bool unwinder_needs_naming(const struct unwinder *unwinder);
uint64_t unwinder_stack_count(const struct unwinder *unwinder);
/* The stamp of the last stack that had better been unwound at once. */
uint64_t unwinder_last_urgent_ns(const struct unwinder *unwinder);

/* Until a message gives a newer one. */
void unwinder_set_origin(struct unwinder *unwinder, int64_t origin_ns);
/* Reads a running process and finds its runtimes, before its first stack is taken. */
void unwinder_adopt(struct unwinder *unwinder, pid_t pid);
/* A message of the draining thread. */
void unwinder_take(struct unwinder *unwinder, const struct queue_entry *message);

/* These two are those of pipeline.h. `fd` is a run of the iterator. */
int unwinder_read_asleep(struct unwinder *unwinder, int fd);
int unwinder_send(struct unwinder *unwinder, const struct stack_addon *addon,
                  struct process *process, const void *data, size_t size_bytes);
