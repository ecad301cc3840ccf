/* Another tool's profile, answering the queries of a recording that has one run and one mode. */
#pragma once

#include "export/import.h"
#include "recording/recording.h"

/* Read its fields freely. */
struct imported {
    struct import *import;
    struct recording_info info;
    struct recording_span span;
    struct recording_process *processes; /* each one's id is its index and 1 */
    size_t process_count;
    uint32_t *process_of_thread;
    struct stacks *own_stacks;
};

/* As import_read(), but the options need have no `stacks`. */
struct imported *imported_read(int fd, const char *name, const struct import_options *options);
void imported_free(struct imported *imported);

struct imported_cursor {
    const struct imported *imported;
    const struct recording_query *query;
    size_t next;
    struct recording_row row;
    double value; /* the row's weight, in the model's unit */
};

/* The samples that match, in order of time. */
struct imported_cursor imported_start(const struct imported *imported,
                                      const struct recording_query *query);
bool imported_next(struct imported_cursor *cursor);

/* These are as their namesakes in source.h. */
struct profile *imported_model(const struct imported *imported,
                               const struct recording_query *query);
void imported_heat(const struct imported *imported, const struct recording_query *query,
                   uint64_t step_ns, struct recording_bucket *buckets, size_t count);
int imported_processes(const struct imported *imported, const struct recording_query *query,
                       struct recording_process **processes, size_t *count);
int imported_scan(const struct imported *imported, const struct recording_query *query,
                  uint64_t step_ns, recording_visit *visit, void *context);
