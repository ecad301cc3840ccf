#include "requests/dialogue.h"

#include <stdlib.h>
#include <strings.h>

#include "core/array.h"

#define ELLIPSIS "..."
#define MOST_SPARE_REQUESTS 4096

void dialogue_commons_release(struct dialogue_commons *commons)
{
    for (struct open_request *request; (request = commons->spare); free(request))
        commons->spare = request->next;
    commons->spare_count = 0;
}

static void init_side(struct dialogue_side *side)
{
    struct kept_bytes kept = {side->kept.data, 0, side->kept.capacity_bytes};

    memset(side, 0, sizeof(*side));
    side->kept = kept;
}

void dialogue_init(struct dialogue *dialogue, enum request_protocol protocol,
                   struct dialogue_commons *commons, struct table *statements)
{
    dialogue->protocol = protocol;
    dialogue->commons = commons;
    dialogue->statements = statements;
    dialogue->first = dialogue->last = NULL;
    init_side(&dialogue->requests);
    init_side(&dialogue->responses);
}

static void free_label(struct open_request *request)
{
    if (request->label != request->short_label)
        free(request->label);
}

static void remove_first(struct dialogue *dialogue)
{
    struct dialogue_commons *commons = dialogue->commons;
    struct open_request *request = dialogue->first;

    dialogue->first = request->next;
    if (!dialogue->first)
        dialogue->last = NULL;
    commons->open_count--;
    free_label(request);
    free(request->text);
    if (commons->spare_count == MOST_SPARE_REQUESTS) {
        free(request);
        return;
    }
    request->next = commons->spare;
    commons->spare = request;
    commons->spare_count++;
}

void dialogue_clear(struct dialogue *dialogue)
{
    while (dialogue->first)
        remove_first(dialogue);
}

void dialogue_release(struct dialogue *dialogue)
{
    dialogue_clear(dialogue);
    free(dialogue->requests.kept.data);
    free(dialogue->responses.kept.data);
}

struct open_request *dialogue_open(struct dialogue *dialogue)
{
    struct dialogue_commons *commons = dialogue->commons;
    struct open_request *request = commons->spare;

    if (request) {
        commons->spare = request->next;
        commons->spare_count--;
    } else if (commons->open_count >= DIALOGUE_MAX_OPEN || !(request = malloc(sizeof(*request)))) {
        return NULL;
    }
    *request = (struct open_request){.start = dialogue->message_start};
    *(dialogue->last ? &dialogue->last->next : &dialogue->first) = request;
    dialogue->last = request;
    commons->open_count++;
    return request;
}

void dialogue_answer(struct dialogue *dialogue)
{
    struct open_request *request = dialogue->first;

    if (!request->status[0])
        strcpy(request->status, "OK");
    if (!request->is_silent)
        dialogue->commons->answered(dialogue, request);
    remove_first(dialogue);
}

void open_request_label(struct open_request *request, const char *prefix, const char *text,
                        size_t size_bytes)
{
    size_t prefix_bytes = strlen(prefix), room_bytes = REQUEST_LABEL_BYTES - 1 - prefix_bytes;
    size_t kept_bytes = min_u64(size_bytes, room_bytes);
    bool is_short = !request->label && prefix_bytes + kept_bytes < SHORT_LABEL_BYTES;
    char *label = is_short ? request->short_label : malloc(prefix_bytes + kept_bytes + 1);

    if (label) {
        char *end = mempcpy(mempcpy(label, prefix, prefix_bytes), text, kept_bytes);

        *end = '\0';
        if (kept_bytes < size_bytes)
            memcpy(end - strlen(ELLIPSIS), ELLIPSIS, sizeof(ELLIPSIS));
    }
    free_label(request);
    request->label = label;
}

static bool mentions(const char *text, size_t size_bytes, const char *word)
{
    for (size_t at = 0, length = strlen(word); at + length <= size_bytes; at++)
        if (!strncasecmp(text + at, word, length))
            return true;
    return false;
}

void open_request_text(const struct dialogue *dialogue, struct open_request *request,
                       const char *text, size_t size_bytes)
{
    if (!size_bytes || !dialogue->commons->text_bytes || mentions(text, size_bytes, "passw") ||
        mentions(text, size_bytes, "identified"))
        return;
    size_bytes = min_u64(size_bytes, dialogue->commons->text_bytes);
    free(request->text);
    request->text = malloc(size_bytes);
    request->text_bytes = request->text ? size_bytes : 0;
    if (request->text)
        memcpy(request->text, text, size_bytes);
}

void open_request_fail(struct open_request *request, const char *code, size_t size_bytes)
{
    size_t length = 0;

    if (request->is_error)
        return;
    request->is_error = true;
    while (length < size_bytes && length < sizeof(request->status) - 1 &&
           ((code[length] >= 'A' && code[length] <= 'Z') ||
            (code[length] >= '0' && code[length] <= '9'))) {
        request->status[length] = code[length];
        length++;
    }
    request->status[length] = '\0';
    if (length < 2)
        strcpy(request->status, "ERROR");
}

void dialogue_keep(struct dialogue_side *side, const void *data, size_t size_bytes,
                   size_t most_bytes)
{
    struct kept_bytes *kept = &side->kept;

    if (kept->size_bytes >= most_bytes)
        return;
    size_bytes = min_u64(size_bytes, most_bytes - kept->size_bytes);
    if (!size_bytes ||
        ARRAY_RESERVE(kept->data, kept->capacity_bytes, kept->size_bytes + size_bytes))
        return;
    memcpy(kept->data + kept->size_bytes, data, size_bytes);
    kept->size_bytes += size_bytes;
}
