/* Telling a shortage of memory from other failures, where a library does not. */
#pragma once

#include <stdbool.h>

bool memory_is_short(void);
/*
 * libdw does not check all of its allocations. From here on, a crash just after a failed one says
 * that memory ran out, and exits with 1. Any other crash stays a crash.
 */
void shortage_explain_crashes(void);
