/* --read: renders a trace that was saved with --json. */
#pragma once

#include "flow/options.h"

/* Returns the status to exit with. */
int flow_read_saved(const struct flow_options *options);
