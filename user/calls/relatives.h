/* Syscalls that do one job. A C library often makes another than the one that a program names. */
#pragma once

#include "calls/plan.h"
#include "core/out.h"

/* Lists, with commas, the relatives of the calls that were selected by name, less those selected.
 */
void write_call_relatives(struct out *out, const struct call_selection *selection);
