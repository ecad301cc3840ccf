/* Switches on the programs of bpf/waits/waits.bpf.h. */
#pragma once

#include "bpf/waits/waits.h"

struct bpf_object;

/*
 * Before the load. `config` is the object's `waits_config`, with its thresholds set. The wakers get
 * stacks if the object has a stack pipeline too.
 */
void waits_configure(struct bpf_object *object, struct waits_config *config);
/* At the end: warns if the times of some threads are wrong. */
void waits_report(const struct waits_state *state);
