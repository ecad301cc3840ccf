/*
 * The reader of each format. Each gives 0, or
 * explain on stderr and give a negative errno.
 */
#pragma once

#include "export/import_model.h"
#include "export/input.h"

/* Each sets the import's model and adds its samples. */
int folded_read(struct import *import, struct export_input *input);
int perf_script_read(struct import *import, struct export_input *input);
/* Gives -EBADMSG, and says nothing, if the bytes are not pprof's at all. */
int pprof_read(struct import *import, struct export_input *input);
