/* Finds the language runtimes in each process, and calls their operations. */
#pragma once

#include "process/tracker.h"
#include "runtimes/runtime.h"

struct hosting;
/* The runtimes of one program in one process, as a list. NULL is the empty one. */
struct hosted;

/* `warn` hears each text once. Until hosting_configure() no runtime is looked for. */
struct hosting *hosting_new(bool wants_lines, void (*warn)(void *context, const char *text),
                            void *context);
/* After every hosted_free(). */
void hosting_free(struct hosting *hosting);

/* Before the object is loaded, and after. The second returns 0 or -ENOMEM. */
void hosting_configure(struct hosting *hosting, struct bpf_object *object,
                       const struct target_options *targets);
int hosting_start(struct hosting *hosting);
/* After the first: whether a runtime wants runtimes_send_frames() to be called. */
bool hosting_walks_in_bpf(const struct hosting *hosting);

void hosting_take_record(struct hosting *hosting, const struct record *record, size_t size_bytes);
void hosting_forget_binary(struct hosting *hosting, const struct binary *binary);

/* Attaches to the runtimes that the process has gained, and brings the others up to date. */
void hosting_update(struct hosting *hosting, struct process *process, struct hosted **list);
void hosted_free(struct hosted *list);

/* Whether one of them names its frames from the live process, whose objects may move. */
bool hosted_is_urgent(const struct hosted *list);
bool hosted_is_readable(const struct hosted *list);
bool hosted_step(const struct hosted *list, const struct runtime_sample *sample,
                 struct unwind_walk *walk, struct runtime_stack *stack);
void hosted_splice(const struct hosted *list, const struct runtime_sample *sample,
                   struct runtime_stack *stack);
