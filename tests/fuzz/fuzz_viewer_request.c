/* The input's lines are a Host header, a path, and the values of a query's parameters. */
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "stacksample/viewer/question.h"

static const char *const fields[] = {
    "host",   "path",       "mode",     "from",    "to",     "step", "process",
    "cgroup", "beforeFrom", "beforeTo", "leastNs", "mostNs", "id",
};

static const char *get(void *context, const char *name)
{
    const char *const *values = (const char *const *)context;

    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        if (strcmp(name, fields[i]) == 0)
            return values[i];
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    char *text = strndup((const char *)data, size_bytes), *rest = text;
    const char *const names[] = {"db-1", NULL};
    const char *values[ARRAY_LEN(fields)];
    struct question request;

    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        values[i] = strsep(&rest, "\n");
    question_host_is_ours(values[0], names);
    if (values[1])
        question_after_token(values[1], "0123456789abcdef0123456789abcdef");
    if (!question_parse(&request, get, (void *)values) &&
        (request.query.from_ns >= request.query.to_ns || request.square_count > MOST_SQUARES))
        abort();
    free(text);
    return 0;
}
