/*
 * Protocol buffers that follow one another are read as one, so each sample, location and string is
 * packed as a Profile of its own, and the whole never stands in memory.
 */
#include "export/pprof.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <zlib.h>

#include "core/array.h"
#include "core/escape.h"
#include "core/intern.h"
#include "core/table.h"
#include "pprof.pb-c.h"

#define BLOCK_BYTES 65536
#define GZIP_WINDOW_BITS (15 + 16)
#define GZIP_MEMORY_LEVEL 8

struct pprof_writer {
    const struct profile *profile;
    struct out *out;
    z_stream gzip;
    struct out packed, scratch;
    struct intern *strings;
    struct table *location_of_frame, *mapping_of_module;
    uint64_t *locations;
    size_t location_capacity;
    bool has_failed;
};

static void compress_packed(struct pprof_writer *writer, int flush)
{
    writer->gzip.next_in = (Bytef *)writer->packed.data;
    writer->gzip.avail_in = (uInt)writer->packed.size_bytes;
    do {
        Bytef block[BLOCK_BYTES];

        writer->gzip.next_out = block;
        writer->gzip.avail_out = sizeof(block);
        deflate(&writer->gzip, flush);
        out_bytes(writer->out, block, sizeof(block) - writer->gzip.avail_out);
    } while (!writer->gzip.avail_out);
    writer->gzip.next_out = NULL;
    writer->packed.size_bytes = 0;
}

static void emit(struct pprof_writer *writer, const Pprof__Profile *part)
{
    char *at = out_reserve(&writer->packed, pprof__profile__get_packed_size(part));

    if (at)
        out_commit(&writer->packed, at + pprof__profile__pack(part, (uint8_t *)at));
    if (writer->packed.size_bytes >= BLOCK_BYTES)
        compress_packed(writer, Z_NO_FLUSH);
}

static void emit_string(struct pprof_writer *writer, const char *text)
{
    Pprof__Profile part = PPROF__PROFILE__INIT;

    part.n_strings = 1;
    part.strings = (char **)&text;
    emit(writer, &part);
}

/* Escaped, because readers refuse a string that is not UTF-8. */
static int64_t add_string(struct pprof_writer *writer, const char *text)
{
    uint32_t known = intern_count(writer->strings);

    if (!*text)
        return 0;
    writer->scratch.size_bytes = 0;
    escape_text(&writer->scratch, text, strlen(text));

    uint32_t index = intern_string(writer->strings, out_string(&writer->scratch));
    writer->has_failed |= !index;
    if (index > known)
        emit_string(writer, out_string(&writer->scratch));
    return index;
}

static int64_t add_name(struct pprof_writer *writer, uint32_t name)
{
    return add_string(writer, stacks_name(writer->profile->stacks, name));
}

/* Numbers the keys from 1. Returns whether this one is new. */
static bool take_id(struct pprof_writer *writer, struct table *ids, uint64_t key, uint64_t *id)
{
    uint64_t *slot = table_insert(ids, &key);
    bool is_new = slot && !*slot;

    writer->has_failed |= !slot;
    if (is_new)
        *slot = table_count(ids);
    *id = slot ? *slot : 0;
    return is_new;
}

static uint64_t add_mapping(struct pprof_writer *writer, const struct frame *frame)
{
    Pprof__Profile part = PPROF__PROFILE__INIT;
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;

    if (take_id(writer, writer->mapping_of_module, (uint64_t)frame->module << 32 | frame->build_id,
                &mapping.id)) {
        mapping.path = add_name(writer, frame->module);
        mapping.build_id = add_name(writer, frame->build_id);
        mapping.has_names = true;
        part.n_mappings = 1;
        part.mappings = (Pprof__Mapping *[]){&mapping};
        emit(writer, &part);
    }
    return mapping.id;
}

/* The line has a field of its own. A script's file stays, since many readers show only the name. */
static int64_t add_function_name(struct pprof_writer *writer, uint32_t frame)
{
    struct stacks *stacks = writer->profile->stacks;
    struct frame_text text = stacks_frame_text(stacks, frame);

    if (text.line) {
        text.line = 0;
        frame = stacks_add_frame_text(stacks, &text);
        writer->has_failed |= !frame;
    }
    return add_name(writer, stacks_frame(stacks, frame)->name);
}

static uint64_t add_location(struct pprof_writer *writer, uint32_t frame_number)
{
    Pprof__Profile part = PPROF__PROFILE__INIT;
    Pprof__Location location = PPROF__LOCATION__INIT;
    Pprof__Function function = PPROF__FUNCTION__INIT;
    Pprof__Line line = PPROF__LINE__INIT;

    if (!take_id(writer, writer->location_of_frame, frame_number, &location.id))
        return location.id;

    const struct frame *frame = stacks_frame(writer->profile->stacks, frame_number);
    function.id = line.function = location.id;
    function.name = add_function_name(writer, frame_number);
    function.file = add_name(writer, frame->file);
    line.number = frame->line;
    location.address = frame->address;
    location.mapping = add_mapping(writer, frame);
    location.n_lines = 1;
    location.lines = (Pprof__Line *[]){&line};
    part.n_locations = part.n_functions = 1;
    part.locations = (Pprof__Location *[]){&location};
    part.functions = (Pprof__Function *[]){&function};
    emit(writer, &part);
    return location.id;
}

/* As Go's CPU profiles do, beside the time. */
static bool counts_samples(const struct profile *profile)
{
    return profile->mode == MODE_CPU && profile->unit == PROFILE_SAMPLES;
}

static int64_t to_value(double value)
{
    return llround(fmin(value, 9e18));
}

static const char *measure_name(const struct profile *profile)
{
    if (profile->measure)
        return profile->measure;
    if (profile->unit == PROFILE_BYTES)
        return profile->mode == MODE_MEMORY ? "inuse_space" : "alloc_space";
    return profile->unit == PROFILE_COUNTS ? "samples" : sample_mode_names[profile->mode];
}

static void add_sample(struct pprof_writer *writer, const struct profile_entry *entry)
{
    const struct profile *profile = writer->profile;
    Pprof__Profile part = PPROF__PROFILE__INIT;
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    Pprof__Label label = PPROF__LABEL__INIT;
    double unit = profile->unit == PROFILE_COUNTS ? 1 : (double)profile->unit_weight;
    int64_t values[] = {to_value(entry->value), to_value(entry->value * unit)};
    size_t depth;
    const uint32_t *frames = stacks_stack(profile->stacks, entry->stack, &depth);

    if (ARRAY_RESERVE(writer->locations, writer->location_capacity, depth + 1)) {
        writer->has_failed = true;
        return;
    }
    for (size_t i = 0; i < depth; i++)
        writer->locations[depth - 1 - i] = add_location(writer, frames[i]);
    sample.n_locations = depth;
    sample.locations = writer->locations;
    sample.n_values = counts_samples(profile) ? 2 : 1;
    sample.values = counts_samples(profile) ? values : values + 1;
    label.key = add_string(writer, "thread");
    label.text = add_name(writer, entry->thread_name);
    sample.n_labels = label.text != 0;
    sample.labels = (Pprof__Label *[]){&label};
    part.n_samples = 1;
    part.samples = (Pprof__Sample *[]){&sample};
    emit(writer, &part);
}

static void add_header(struct pprof_writer *writer)
{
    const struct profile *profile = writer->profile;
    Pprof__Profile part = PPROF__PROFILE__INIT;
    Pprof__Measure count = PPROF__MEASURE__INIT, amount = PPROF__MEASURE__INIT;
    Pprof__Measure *measures[] = {&count, &amount};

    emit_string(writer, "");
    count.name = add_string(writer, "samples");
    count.unit = add_string(writer, "count");
    amount.name = add_string(writer, measure_name(profile));
    amount.unit = add_string(writer, profile->unit == PROFILE_BYTES    ? "bytes"
                                     : profile->unit == PROFILE_COUNTS ? "count"
                                                                       : "nanoseconds");
    part.n_measures = counts_samples(profile) ? 2 : 1;
    part.measures = counts_samples(profile) ? measures : measures + 1;
    part.period_measure = &amount;
    part.period = profile->hertz ? (int64_t)(NS_PER_SEC / profile->hertz) : 1;
    part.start_unix_ns = profile->from_ns;
    /* Readers divide by it, so it leaves out the time that was not recorded. */
    part.duration_ns =
        profile->recorded_ns ? (int64_t)profile->recorded_ns : profile->to_ns - profile->from_ns;
    emit(writer, &part);
}

int pprof_write(struct out *out, const struct profile *profile)
{
    struct pprof_writer writer = {
        .profile = profile,
        .out = out,
        .packed = OUT_MEMORY,
        .scratch = OUT_MEMORY,
        .strings = intern_new(),
        .location_of_frame = table_new(sizeof(uint64_t), sizeof(uint64_t)),
        .mapping_of_module = table_new(sizeof(uint64_t), sizeof(uint64_t)),
    };

    writer.has_failed = !writer.strings || !writer.location_of_frame || !writer.mapping_of_module ||
                        deflateInit2(&writer.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                                     GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    if (!writer.has_failed) {
        add_header(&writer);
        for (size_t i = 0; i < profile->count && !writer.has_failed; i++)
            add_sample(&writer, &profile->entries[i]);
        compress_packed(&writer, Z_FINISH);
        deflateEnd(&writer.gzip);
    }
    writer.has_failed |= writer.packed.error || writer.scratch.error;
    out_free(&writer.packed);
    out_free(&writer.scratch);
    intern_free(writer.strings);
    table_free(writer.location_of_frame);
    table_free(writer.mapping_of_module);
    free(writer.locations);
    return writer.has_failed ? -ENOMEM : 0;
}
