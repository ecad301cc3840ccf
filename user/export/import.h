/* Reads another tool's profile: folded stacks, `perf script` text or pprof, plain or gzip. */
#pragma once

#include "export/import_model.h"

/* It closes `fd`. Explains on stderr if it returns NULL. */
struct import *import_read(int fd, const char *name, const struct import_options *options);
void import_free(struct import *import);
