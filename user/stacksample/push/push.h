/* Sends a recording's samples to Pyroscope, from the file and from a thread of its own. */
#pragma once

#include <stdint.h>

/* All but `url` may be NULL or 0. */
struct push_options {
    const char *url, *service, *tenant, *credentials_path, *ca_path;
    uint64_t interval_ns;
};

/* What is wrong with the options, or NULL. */
const char *push_check_options(const struct push_options *options);

struct push;
struct store;

/* Reads the credentials. This and push_start() explain a failure on stderr. */
struct push *push_new(const struct push_options *options);
int push_start(struct push *push, struct store *store);
/* Spends a few seconds at most on what is left, which otherwise waits in the file. */
void push_finish(struct push *push);
/* Before the store is closed. */
void push_free(struct push *push);
