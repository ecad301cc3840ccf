/* What a protocol's parser gives to the dialogue, and what it may use of it. */
#pragma once

#include <errno.h>

#include "requests/dialogue.h"

/* As dialogue_take(), for one stream. */
typedef int protocol_reader(struct dialogue *dialogue, const uint8_t *data, size_t size_bytes);

protocol_reader http_take_request, http_take_response;
protocol_reader postgres_take_request, postgres_take_response;
protocol_reader mysql_take_request, mysql_take_response;
protocol_reader redis_take_request, redis_take_response;

int http_take_pause(struct dialogue *dialogue, bool is_request);
void http_take_end(struct dialogue *dialogue);

/* Queues a request that began at `message_start`. NULL if there are too many. */
struct open_request *dialogue_open(struct dialogue *dialogue);
/* Reports the oldest open request, and frees it. Its status is "OK" unless one was set. */
void dialogue_answer(struct dialogue *dialogue);

/* The label is `prefix` and then `text`, cut to fit. Without memory it is left out. */
void open_request_label(struct open_request *request, const char *prefix, const char *text,
                        size_t size_bytes);
/* Keeps as much of the request's own text as is wanted. */
void open_request_text(const struct dialogue *dialogue, struct open_request *request,
                       const char *text, size_t size_bytes);
/* The status is the capitals and digits that `code` starts with, or else "ERROR". */
void open_request_fail(struct open_request *request, const char *code, size_t size_bytes);
/* Adds to `kept`, up to `most_bytes` in all. */
void dialogue_keep(struct dialogue_side *side, const void *data, size_t size_bytes,
                   size_t most_bytes);
