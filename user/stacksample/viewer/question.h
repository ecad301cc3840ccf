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
bool question_host_is_ours(const char *header, const char *const *names);

/* What follows "/TOKEN" in `path`, or NULL if it has not got the token. */
const char *question_after_token(const char *path, const char *token);

/* Never copy it: `query` points into it. */
struct question {
    struct recording_query query;
    pid_t pid;
    bool has_before;
    int64_t before_from_ns, before_to_ns;
    uint64_t step_ns; /* for a heat map; 0 otherwise */
    size_t square_count;
    uint64_t least_ns, most_ns; /* the durations of the requests to list */
    uint64_t id;                /* of the request to explain */
};

/* A parameter's value, or NULL. The question borrows it. */
typedef const char *question_getter(void *context, const char *name);

/* Returns NULL, or what is wrong. */
const char *question_parse(struct question *question, question_getter *get, void *context);
