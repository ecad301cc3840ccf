/* Sends a recording's samples to Pyroscope, from the file and from a thread of its own. */
#pragma once

#include "stacksample/push/options.h"

struct push;
struct store;

/* Reads the credentials. This and push_start() explain a failure on stderr. */
struct push *push_new(const struct push_options *options);
int push_start(struct push *push, struct store *store);
/* Spends a few seconds at most on what is left, which otherwise waits in the file. */
void push_finish(struct push *push);
/* Before the store is closed. */
void push_free(struct push *push);
