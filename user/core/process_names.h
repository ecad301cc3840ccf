/* --name: finding processes by the name that ps -o comm shows. */
#pragma once

#include "bpf/core/core.h"
#include "core/target_options.h"

/* Names are cut at 15 bytes, and so is a glob that has no star before that. */
void name_glob_compile(struct name_glob *glob, const char *text);

/* Adds those that match now to `options->pids`. If none does, says so and returns -ESRCH. */
int process_names_find(struct target_options *options, const struct name_glob *glob);
