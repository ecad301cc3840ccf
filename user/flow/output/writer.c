#include "flow/output/writer.h"

#include <stdlib.h>

#include "core/units.h"

void *writer_allocate(size_t size_bytes, const struct writer_options *options)
{
    struct writer *writer = calloc(1, size_bytes);

    if (writer)
        writer->options = *options;
    return writer;
}

void writer_free(struct writer *writer)
{
    if (writer && writer->release)
        writer->release(writer);
    free(writer);
}

void write_bound_column(struct out *out, uint64_t duration_ns, bool is_lower_bound, size_t width)
{
    char text[UNITS_TEXT_BYTES];
    size_t length = format_duration(text, duration_ns);

    out_repeat(out, ' ', width - min_u64(width, length + is_lower_bound));
    out_bytes(out, ">", is_lower_bound);
    out_bytes(out, text, length);
}

void write_duration_column(struct out *out, uint64_t duration_ns, size_t width)
{
    write_bound_column(out, duration_ns, false, width);
}
