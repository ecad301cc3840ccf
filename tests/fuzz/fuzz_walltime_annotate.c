/* Whatever the input, annotate only adds to it. The first byte picks the format. */
#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

#include "walltime/annotate.h"
#include "walltime/pattern.h"

static bool is_subsequence(const uint8_t *data, size_t size, const struct out *out)
{
    size_t found = 0;

    for (size_t at = 0; at < out->size_bytes && found < size; at++)
        found += (uint8_t)out->data[at] == data[found];
    return found == size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char problem[64];
    struct out out = OUT_MEMORY;

    if (!size)
        return 0;

    struct walltime_settings settings = {
        .unit = data[0] & 0x40 ? UNIT_S : UNIT_US,
        .clock_name = "monotonic",
        .origin_ns = INT64_C(1558015736559599000),
        .has_origin = data[0] & 0x80,
        .format = (data[0] & 7) % (STAMPS_UNKNOWN + 1),
        .pattern = pattern_new(data[0] & 0x20 ? "(a)?([0-9.,]*)" : "ts=([0-9.]+)", problem,
                               sizeof(problem)),
    };
    int fd = memfd_create("input", 0);
    if (pwrite(fd, data + 1, size - 1, 0) == (ssize_t)size - 1) {
        annotate_stream(&settings, fd, "input", &out);
        assert(is_subsequence(data + 1, size - 1, &out));
    }
    close(fd);
    out_free(&out);
    pattern_free(settings.pattern);
    return 0;
}
