/* What `serve` accepts from a browser: the Host header, the token and a query's parameters. */
#pragma once

#include <stdbool.h>

#include "recording/recording.h"

#define TOKEN_LENGTH 32
#define MOST_SQUARES 20000

/*
 * Whether a Host header is an IP address, "localhost" or one of `names`, which ends with NULL. Any
 * other name may be a stranger's that was pointed at us. Any port will do, as tunnels change it.
 */
bool request_host_is_ours(const char *header, const char *const *names);

/* What follows "/TOKEN" in `path`, or NULL if it has not got the token. */
const char *request_after_token(const char *path, const char *token);

/* Never copy it: `query` points into it. */
struct request {
    struct recording_query query;
    pid_t pid;
    bool has_before;
    int64_t before_from_ns, before_to_ns;
    uint64_t step_ns; /* for a heat map; 0 otherwise */
    size_t square_count;
};

/* A parameter's value, or NULL. The request borrows it. */
typedef const char *request_getter(void *context, const char *name);

/* Returns NULL, or what is wrong. */
const char *request_parse(struct request *request, request_getter *get, void *context);
