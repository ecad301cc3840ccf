/* Makes calls again of a saved trace's entries and exits, and sends their events. */
#pragma once

#include "flow/event.h"
#include "flow/read/fields.h"

struct saved_calls;

/* Borrows the pool. */
struct saved_calls *saved_calls_new(struct call_pool *pool, struct event_sink sink);
/* After the writer, which may still have its names. */
void saved_calls_free(struct saved_calls *calls);

/* A copy that lasts until then, or NULL when memory is short. */
const char *saved_calls_keep_name(struct saved_calls *calls, const char *name);
/* `event` has its type, time and thread. Returns 0 or -ENOMEM. */
int saved_calls_take(struct saved_calls *calls, enum call_kind kind, const struct json_object *line,
                     struct event *event);
/* Gives up the open calls of the event's process, or with PID 0 of them all. */
void saved_calls_end(struct saved_calls *calls, const struct event *at);
