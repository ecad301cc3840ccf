/* Who may ask the viewer's server for what. */
#pragma once

#include "net/http_server.h"
#include "stacksample/viewer/api.h"

struct http_options {
    const char *token;
    const char *const *host_names; /* see question_host_is_ours() */
    struct api api;
};

/* Its context is a struct http_options. */
http_handler viewer_route;
