/*
 * The user-space side of bpf/core/target.bpf.h: marks the targets, and notices when the last one
 * ends. Functions that return an int give 0, or explain on stderr and give a negative errno.
 */
#pragma once

#include "bpf/core/core.h"
#include "core/launch.h"
#include "core/target_options.h"

struct bpf_object;
struct targets;

/* Checks that the targets exist. Borrows `options`, and turns thread IDs in it into PIDs. */
struct targets *targets_new(struct target_options *options);
void targets_free(struct targets *targets);

/* Before the load: leaves out the processes that read our standard output through a pipeline. */
void targets_ignore_readers(struct targets *targets);
void targets_configure(struct targets *targets, struct bpf_object *object,
                       struct core_config *config);
/* After the load, and before the command's own programs are attached. */
int targets_attach(struct targets *targets, struct bpf_object *object, struct core_state *state);
/* Marks the running targets, from which moment they are traced. Forks `launch`, if there is one. */
int targets_seed(struct targets *targets, struct launch *launch);
int targets_release(struct targets *targets, struct launch *launch);
/* Stops following forks. Any thread may call it. */
void targets_detach(struct targets *targets);

/* A descriptor that polls readable when targets_update() has something to do. */
int targets_fd(const struct targets *targets);
int targets_update(struct targets *targets);
bool targets_have_ended(const struct targets *targets);
