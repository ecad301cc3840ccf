/* What a tracker is to do, and whom it tells. */
#pragma once

#include "requests/account.h"

struct request_tracker_options {
    uint64_t least_ns;
    size_t text_bytes;
    uint64_t start_ns; /* when the programs were attached */

    void *context;
    /* Every answered request, with no parts or calls. May be NULL. */
    void (*answered)(void *context, const struct request *request);
    /* Those of `least_ns` or more, answered or not. They lack `unix_ns` and stacks. */
    void (*slow)(void *context, const struct request *request, const struct request_span *spans,
                 size_t span_count);
    /* No more of this connection is wanted. May be NULL. */
    void (*ignore)(void *context, uint64_t connection);
};
