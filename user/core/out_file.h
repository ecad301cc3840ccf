/* A command's output file, whose failures are explained to the user. */
#pragma once

#include "core/out.h"

/* NULL and "-" mean stdout. Says why on stderr if it fails. */
int out_open(struct out *out, const char *path);
/* Flushes and frees. A failure is explained on stderr and returned; a closed pipe is neither. */
int out_close(struct out *out);
