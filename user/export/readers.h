/*
 * What import.c and the reader of each format share. Functions that return an int give 0, or
 * explain on stderr and give a negative errno.
 */
#pragma once

#include "export/import.h"
#include "export/input.h"

/* Each sets the import's model and adds its samples. */
int folded_read(struct import *import, struct export_input *input);
int perf_script_read(struct import *import, struct export_input *input);
/* Gives -EBADMSG, and says nothing, if the bytes are not pprof's at all. */
int pprof_read(struct import *import, struct export_input *input);

/* Whether a text that starts so is `perf script`'s. */
bool perf_script_recognises(const char *text, size_t size_bytes);

int import_add(struct import *import, const struct import_thread *thread, uint32_t stack,
               int64_t time_ns, double value);
/* Makes the model one of time: samples at `period_ns` if the mode has them, else microseconds. */
void import_set_time_unit(struct import *import, enum sample_mode mode, uint64_t period_ns);
/* The runtime of a source file, by its ending; or NULL. */
const char *import_runtime_of_file(const char *file, size_t length);
/* The same for a name such as "total (shop.py:41)". */
const char *import_runtime_of_name(const char *name);
bool import_is_kernel_module(const char *module);
