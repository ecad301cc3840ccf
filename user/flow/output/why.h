/* The lines and fields that -k and --why add to a call. */
#pragma once

#include "core/json.h"
#include "flow/event.h"

/* Whole lines, for an event whose call has an explanation. */
void write_explanation_text(struct out *out, const struct event *event);
void write_explanation_json(struct json *json, const struct event *event);
void write_whole_explanation_text(struct out *out, const struct explanation *explanation,
                                  uint64_t duration_ns);
void write_whole_explanation_json(struct json *json, const struct explanation *explanation,
                                  uint64_t duration_ns);

/* A line, and one more for each further hop. */
void write_wakers_text(struct out *out, const struct waker *wakers, size_t count);
void write_wakers_json(struct json *json, const struct waker *wakers, size_t count);
/* A line, or a field, unless the stack is empty. */
void write_stack_text(struct out *out, const struct out *stack);
void write_stack_json(struct json *json, const struct out *stack);
