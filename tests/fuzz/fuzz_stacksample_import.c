/*
 * Any bytes as a folded, pprof or `perf script` file. What is read must survive every writer, and
 * being read again.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "export/folded.h"
#include "export/import.h"
#include "export/pprof.h"
#include "export/svg.h"
#include "export/top.h"

static struct profile *read_bytes(const void *data, size_t size, struct stacks *stacks,
                                  enum import_format *format)
{
    int fd = memfd_create("profile", 0);

    if (fd < 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
        abort();

    struct import *import =
        import_read(fd, "input", &(struct import_options){stacks, .keeps_times = size % 2});
    struct profile *profile = import ? profile_new_like(import->model, stacks) : NULL;
    for (size_t i = 0; import && i < import->sample_count; i++) {
        const struct import_sample *sample = &import->samples[i];

        if (!(sample->value > 0) || (i && sample->time_ns < sample[-1].time_ns) ||
            profile_add(profile, import->threads[sample->thread].name, sample->stack,
                        sample->value))
            abort();
    }
    *format = import ? import->format : IMPORT_FOLDED;
    import_free(import);
    return profile;
}

static void check_folded(const struct profile *first)
{
    struct out out = OUT_MEMORY;
    enum import_format format;

    if (folded_write(&out, first))
        abort();

    /* A name may make a line look like a comment or another format, but none may gain weight. */
    struct profile *second = read_bytes(out_string(&out), out.size_bytes, first->stacks, &format);
    if (second && format == IMPORT_FOLDED) {
        if (second->total > first->total * (1 + 1e-9) + 1 ||
            (!memchr(out.data, '#', out.size_bytes) &&
             second->total < first->total * (1 - 1e-9) - 1))
            abort();
        top_write_diff(&out, first, second, PROFILE_BY_SHARE);
    }
    profile_free(second);
    out_free(&out);
}

static void check_pprof(const struct profile *first)
{
    struct out out = OUT_MEMORY;
    enum import_format format;

    if (pprof_write(&out, first))
        abort();

    struct profile *second = read_bytes(out.data, out.size_bytes, first->stacks, &format);
    if (!second || format != IMPORT_PPROF)
        abort();
    profile_free(second);
    out_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct stacks *stacks = stacks_new();
    enum import_format format;
    struct profile *profile = read_bytes(data, size, stacks, &format);
    struct out out = OUT_MEMORY;

    if (profile) {
        check_folded(profile);
        check_pprof(profile);
        top_write(&out, profile);
        svg_write(&out, profile, "input");
    }
    out_free(&out);
    profile_free(profile);
    stacks_free(stacks);
    return 0;
}
