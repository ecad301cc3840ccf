/* Any text as --from, and after a newline as --to. */
#include <stdlib.h>
#include <string.h>

#include "recording/when.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct recording_span spans[] = {
        {.from_ns = INT64_C(1792880000000000000), .to_ns = INT64_C(1792900000000000000)},
        {.from_ns = INT64_C(1798000000000000000), .to_ns = INT64_C(1798100000000000000)},
    };
    struct when_context context = {INT64_C(1798200000000000000), spans, size % 3};
    char *text = strndup((const char *)data, size), *to = text, *from = strsep(&to, "\n");
    int64_t from_ns, to_ns;
    const char *bad;

    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 0);
    if (when_parse_range(from, to, &context, &from_ns, &to_ns, &bad) && bad != from && bad != to)
        abort();
    free(text);
    return 0;
}
