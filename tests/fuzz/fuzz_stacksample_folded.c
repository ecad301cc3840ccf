/* Any bytes as a folded file. What is read must survive being written and read again. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "export/folded.h"
#include "export/pprof.h"
#include "export/top.h"

static int read_bytes(const void *data, size_t size, struct profile *profile)
{
    int fd = memfd_create("folded", 0);

    if (fd < 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
        abort();
    return folded_read(fd, "input", profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct stacks *stacks = stacks_new();
    struct profile *first = profile_new(stacks, MODE_CPU, 0);
    struct profile *second = profile_new(stacks, MODE_CPU, 0);
    struct out out = OUT_MEMORY;

    if (!read_bytes(data, size, first)) {
        if (folded_write(&out, first) || read_bytes(out_string(&out), out.size_bytes, second))
            abort();
        /* A line may come out looking like a comment, but none may gain weight. */
        if (second->total > first->total * (1 + 1e-9) + 1 ||
            (!memchr(out.data, '#', out.size_bytes) &&
             second->total < first->total * (1 - 1e-9) - 1))
            abort();
        top_write_diff(&out, first, second);
        pprof_write(&out, second);
    }
    out_free(&out);
    profile_free(first);
    profile_free(second);
    stacks_free(stacks);
    return 0;
}
