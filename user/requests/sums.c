#include "requests/sums.h"

#include <errno.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/intern.h"

/* A key is the protocol, the role and the label. */
#define KEY_PREFIX_BYTES 2

struct request_sums {
    size_t most_labels;
    struct intern *keys;
    struct request_sum *list; /* by the key's number, less one */
    size_t capacity;
};

struct request_sums *request_sums_new(size_t most_labels)
{
    struct request_sums *sums = calloc(1, sizeof(*sums));

    if (!sums)
        return NULL;
    sums->most_labels = most_labels;
    sums->keys = intern_new();
    if (sums->keys)
        return sums;
    free(sums);
    return NULL;
}

void request_sums_free(struct request_sums *sums)
{
    if (!sums)
        return;
    for (size_t i = 0; i < intern_count(sums->keys); i++)
        histogram_reset(&sums->list[i].durations_ns);
    free(sums->list);
    intern_free(sums->keys);
    free(sums);
}

static struct request_sum *find(struct request_sums *sums, const struct request *request,
                                const char *label, bool may_add)
{
    char key[KEY_PREFIX_BYTES + REQUEST_LABEL_BYTES];
    size_t label_bytes = strnlen(label, REQUEST_LABEL_BYTES);

    key[0] = (char)request->protocol;
    key[1] = (char)request->role;
    memcpy(key + KEY_PREFIX_BYTES, label, label_bytes);

    uint32_t id = intern_find(sums->keys, key, KEY_PREFIX_BYTES + label_bytes);
    if (id)
        return &sums->list[id - 1];
    if (!may_add || ARRAY_RESERVE(sums->list, sums->capacity, intern_count(sums->keys) + 1) ||
        !(id = intern_bytes(sums->keys, key, KEY_PREFIX_BYTES + label_bytes)))
        return NULL;
    sums->list[id - 1] = (struct request_sum){
        .protocol = request->protocol,
        .role = request->role,
        .label = (const char *)intern_get(sums->keys, id, NULL) + KEY_PREFIX_BYTES};
    return &sums->list[id - 1];
}

int request_sums_add(struct request_sums *sums, const struct request *request)
{
    struct request_sum *sum =
        find(sums, request, request->label, intern_count(sums->keys) < sums->most_labels);

    if (!sum)
        sum = find(sums, request, REQUEST_OTHER_LABEL, true);
    if (!sum || histogram_add(&sum->durations_ns, request->duration_ns, 1))
        return -ENOMEM;
    sum->errors += request->is_error;
    return 0;
}

struct request_sum *request_sums_list(struct request_sums *sums, size_t *count)
{
    *count = intern_count(sums->keys);
    return sums->list;
}
