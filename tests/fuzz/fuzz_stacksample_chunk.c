/* Any bytes as a recording's chunk. The first says how many of the rest are its `threads`. */
#include <stdlib.h>

#include "recording/chunk.h"
#include "recording/schema.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int kind = 0; size && kind < 2; kind++) {
        const uint8_t *body = data + 1 + data[0] % size;
        struct chunk_cursor cursor = {.threads = {data + 1, body, false},
                                      .body = {body, data + size, false},
                                      .has_single_samples = kind};

        for (size_t count = 0; chunk_next(&cursor); count++) {
            if (count > size || cursor.entry.unix_ns < 0 || cursor.entry.unix_ns >= MINUTE_NS)
                abort();
            if (cursor.entry.thread % 3 == 0)
                chunk_skip_thread(&cursor);
        }
        chunk_cursor_end(&cursor);
    }
    return 0;
}
