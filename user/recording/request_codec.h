/* A slow request as bytes. Decoding never reads past the end, and marks the bytes as damaged. */
#pragma once

#include "recording/chunk.h"
#include "requests/request.h"

#define REQUEST_STACK_SLOTS (REQUEST_MAX_STACKS * (1 + REQUEST_MAX_WAKERS))

/* All that a list shows, but for the label and the process. */
void request_put_head(struct out *out, const struct request *request);
/* Texts point into the bytes. */
void request_take_head(struct stored_bytes *bytes, struct request *request);

/* Stacks go apart, since only they need other numbers in the file. Returns how many there are. */
size_t request_put_explanation(struct out *out, const struct request *request,
                               uint32_t stacks[REQUEST_STACK_SLOTS]);

/* Room for what a decoded request points to. */
struct request_room {
    struct request calls[REQUEST_MAX_CALLS];
    struct request_stack stacks[REQUEST_MAX_STACKS];
};

void request_take_explanation(struct stored_bytes *bytes,
                              const uint32_t stacks[REQUEST_STACK_SLOTS], struct request_room *room,
                              struct request *request);
