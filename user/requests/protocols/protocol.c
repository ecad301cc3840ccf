#include "requests/protocols/protocol.h"

static protocol_reader *const readers[REQUEST_PROTOCOL_COUNT][2] = {
    [REQUEST_HTTP] = {http_take_response, http_take_request},
    [REQUEST_POSTGRES] = {postgres_take_response, postgres_take_request},
    [REQUEST_MYSQL] = {mysql_take_response, mysql_take_request},
    [REQUEST_REDIS] = {redis_take_response, redis_take_request},
};

int dialogue_take(struct dialogue *dialogue, bool is_request, const uint8_t *data,
                  size_t size_bytes)
{
    return size_bytes ? readers[dialogue->protocol][is_request](dialogue, data, size_bytes) : 0;
}

int dialogue_pause(struct dialogue *dialogue, bool is_request)
{
    return dialogue->protocol == REQUEST_HTTP ? http_take_pause(dialogue, is_request) : 0;
}

void dialogue_end(struct dialogue *dialogue)
{
    if (dialogue->protocol == REQUEST_HTTP)
        http_take_end(dialogue);
    /* A database says why it hangs up, and never that it is ready for more. */
    else if (dialogue->first && dialogue->first->is_error)
        dialogue_answer(dialogue);
}
