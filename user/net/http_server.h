/* A web server that answers one request at a time, on a thread of its own. */
#pragma once

#include "core/out.h"
#include "net/listen.h"

enum http_status {
    HTTP_OK = 200,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_NOT_ALLOWED = 405,
};

struct http_exchange {
    const char *path;
    bool only_reads; /* GET or HEAD */
    void *connection;

    /* The handler fills these. The type starts as plain text. */
    const char *type;
    struct out body;
};

/* Returns the status. */
typedef unsigned http_handler(void *context, struct http_exchange *exchange);

/* These two give NULL for one that the request lacks. */
const char *http_header(void *connection, const char *name);
const char *http_parameter(void *connection, const char *name);

struct http_server;

/* Takes over the listener's socket, even if it fails. Says why on stderr if it returns NULL. */
struct http_server *http_server_new(struct listener *listener, http_handler *handler,
                                    void *context);
void http_server_free(struct http_server *server);
