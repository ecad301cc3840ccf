/* What -p, -e and -f keep of a saved trace, where they stand in for the kernel's own choice. */
#pragma once

#include "flow/options.h"

struct saved_choice;

/* Explains a failure. */
struct saved_choice *saved_choice_new(const struct flow_options *options);
void saved_choice_free(struct saved_choice *choice);

bool saved_choice_has_process(const struct saved_choice *choice, uint32_t pid);
bool saved_choice_has_call(const struct saved_choice *choice, enum call_kind kind,
                           const char *name);
/* Takes the forks and exits of the chosen processes. Returns 0 or -ENOMEM. */
int saved_choice_follow(struct saved_choice *choice, const struct event *event);
