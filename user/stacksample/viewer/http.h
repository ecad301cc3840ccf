/* The viewer's web server. It answers one request at a time, on a thread of its own. */
#pragma once

#include "stacksample/viewer/api.h"

struct http_options {
    int listen_fd; /* the server takes it, if it starts */
    const char *token;
    const char *const *host_names; /* see request_host_is_ours() */
    struct api api;
};

struct MHD_Daemon;

/* Borrows `options`. Explains on stderr if it returns NULL. */
struct MHD_Daemon *http_start(struct http_options *options);
void http_stop(struct MHD_Daemon *server);
