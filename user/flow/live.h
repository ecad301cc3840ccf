/* A trace of running programs, from start to end. */
#pragma once

#include "flow/options.h"

/* Returns the status to exit with. */
int flow_trace_live(struct flow_options *options);
