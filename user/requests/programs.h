/* Switches the programs of bpf/requests on or off, in any object that includes them. */
#pragma once

#include "bpf/requests/requests.h"

struct bpf_object;

/* Before the load, whether or not requests are wanted. `config` is NULL if they are not. */
void request_programs_choose(struct bpf_object *object, struct request_config *config);
/* Keeps a connection's bytes in the kernel from now on. */
void request_programs_ignore(struct bpf_object *object, __u64 connection);
