/* Gives a dialogue's bytes to the parser of its protocol. */
#pragma once

#include <errno.h>

#include "requests/dialogue.h"

/*
 * Takes the next bytes of one stream; NULL stands for bytes that were not captured. After a failure
 * the dialogue can only be released:
 *     -EPROTO    they are not the protocol, or answer no request
 *     -EMSGSIZE  the end of a message was not captured
 *     -ENOTSUP   the connection no longer carries requests and responses
 *     -ENOMEM    too many requests are open
 */
int dialogue_take(struct dialogue *dialogue, bool is_request, const uint8_t *data,
                  size_t size_bytes);
/* The bytes given so far end where a read or a write did. */
int dialogue_pause(struct dialogue *dialogue, bool is_request);
/* No more responses will come. */
void dialogue_end(struct dialogue *dialogue);

/* As dialogue_take(), for one stream. */
typedef int protocol_reader(struct dialogue *dialogue, const uint8_t *data, size_t size_bytes);

protocol_reader http_take_request, http_take_response;
protocol_reader postgres_take_request, postgres_take_response;
protocol_reader mysql_take_request, mysql_take_response;
protocol_reader redis_take_request, redis_take_response;

int http_take_pause(struct dialogue *dialogue, bool is_request);
void http_take_end(struct dialogue *dialogue);
