/* A request on its way to the output. It owns the names of its stacks, so it outlives any store. */
#pragma once

#include "flow/explanation.h"
#include "profile/stacks.h"
#include "requests/request.h"

struct shown_stack {
    enum request_stack_kind kind;
    uint64_t ns;
    struct out names; /* as in struct explanation */
    struct waker wakers[REQUEST_MAX_WAKERS];
    size_t waker_count;
};

struct shown_request {
    struct request *request; /* with no stacks of its own */
    struct listing_state *listing;
    size_t stack_count;
    struct shown_stack stacks[];
};

/* `stacks` may be NULL if the request has none. NULL when memory is short. */
struct shown_request *shown_request_new(const struct request *request, const struct stacks *stacks);
void shown_request_free(struct shown_request *shown);
/* False if the split of its time is not known. */
bool request_has_parts(const struct request *request);
