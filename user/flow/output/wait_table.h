/* -c --why: the waits, ranked by the stack that waited and by who woke it. */
#pragma once

#include "flow/output/writer.h"

struct wait_table;

struct wait_table *wait_table_new(void);
void wait_table_free(struct wait_table *table);
/* Takes the exit of any call, or one that is open at the end. Returns 0 or -ENOMEM. */
int wait_table_add(struct wait_table *table, const struct event *end);
void wait_table_write(struct wait_table *table, const struct writer_options *options);
