/* Finds the rest of the shell pipeline that we write to. Tracing it would feed on its own output.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#define PIPELINE_MAX_READERS 32

/* Fills `readers` with the processes whose standard input is downstream of our standard output. */
size_t pipeline_find_readers(pid_t readers[PIPELINE_MAX_READERS]);
