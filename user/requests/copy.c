#include "requests/copy.h"

#include <stdlib.h>
#include <string.h>

static size_t texts_bytes(const struct request *request)
{
    return strlen(request->label) + strlen(request->status) + strlen(request->peer) + 3 +
           request->text_bytes;
}

static size_t block_bytes(const struct request *request)
{
    size_t size_bytes = (1 + request->call_count) * sizeof(*request) +
                        request->stack_count * sizeof(request->stacks[0]) + texts_bytes(request);

    for (size_t i = 0; i < request->call_count; i++)
        size_bytes += texts_bytes(&request->calls[i]);
    return size_bytes;
}

static const char *put_text(char **at, const char *text, size_t size_bytes)
{
    const char *start = *at;

    if (size_bytes)
        *at = mempcpy(*at, text, size_bytes);
    return start;
}

static struct request *copy_to(void *block, const struct request *request)
{
    struct request *copies = block;
    struct request_stack *stacks = (void *)(copies + 1 + request->call_count);
    char *at = (char *)(stacks + request->stack_count);

    for (size_t i = 0; i <= request->call_count; i++) {
        struct request *copy = &copies[i];

        *copy = i ? request->calls[i - 1] : *request;
        copy->label = put_text(&at, copy->label, strlen(copy->label) + 1);
        copy->status = put_text(&at, copy->status, strlen(copy->status) + 1);
        copy->peer = put_text(&at, copy->peer, strlen(copy->peer) + 1);
        copy->text = put_text(&at, copy->text, copy->text_bytes);
        copy->calls = copies + 1;
        copy->stacks = stacks;
        if (i)
            copy->call_count = copy->stack_count = 0;
    }
    if (request->stack_count)
        memcpy(stacks, request->stacks, request->stack_count * sizeof(stacks[0]));
    return copies;
}

struct request *request_copy(const struct request *request)
{
    void *block = malloc(block_bytes(request));

    return block ? copy_to(block, request) : NULL;
}
