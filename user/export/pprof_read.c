#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/log.h"
#include "core/out.h"
#include "export/readers.h"
#include "pprof.pb-c.h"

#define MAX_FILE_BYTES (256 * MIB)
/* Parts are used by reference, so a small file could stand for any number of frames and names. */
#define MOST_EXPANSION 256
#define LEAST_BUDGET_BYTES (64 * MIB)
#define LATEST_NS (INT64_C(4000000000) * (int64_t)NS_PER_SEC)

struct pprof_location {
    size_t first, count; /* in `location_frames`, outermost first */
};

struct pprof_reader {
    struct import *import;
    const char *name;
    const Pprof__Profile *file;
    size_t measure;
    double scale;                                   /* from the file's values to the model's */
    struct table *mappings, *functions, *locations; /* by id */
    uint32_t *location_frames, *frames;
    size_t location_frame_count, location_frame_capacity, frame_capacity;
    struct out scratch;
    size_t negative_count;
    uint64_t spent_bytes, budget_bytes;
    bool is_damaged;
};

static bool is_over_budget(const struct pprof_reader *reader)
{
    return reader->spent_bytes > reader->budget_bytes;
}

static int check_budget(const struct pprof_reader *reader)
{
    if (!is_over_budget(reader))
        return 0;
    log_error("%s stands for more frames and names than the limit of %d times its size",
              reader->name, MOST_EXPANSION);
    return -E2BIG;
}

static const char *string_at(struct pprof_reader *reader, int64_t index)
{
    if (index >= 0 && (uint64_t)index < reader->file->n_strings) {
        const char *text = is_over_budget(reader) ? "" : reader->file->strings[index];

        reader->spent_bytes += strlen(text);
        return text;
    }
    reader->is_damaged = true;
    return "";
}

static int say_damaged(const struct pprof_reader *reader)
{
    log_error("%s is a damaged pprof profile: it refers to parts that it does not have",
              reader->name);
    return -EINVAL;
}

static const char *name_of_measure(struct pprof_reader *reader, size_t measure)
{
    return string_at(reader, reader->file->measures[measure]->name);
}

/* As `go tool pprof` does: the one asked for, or the file's default, or its last. */
static int choose_measure(struct pprof_reader *reader)
{
    const struct import_options *options = &reader->import->options;
    const char *wanted = options->event;
    size_t count = reader->file->n_measures;

    if (!wanted && options->has_mode && sample_mode_is_bytes(options->mode))
        wanted = options->mode == MODE_MEMORY ? "inuse_space" : "alloc_space";
    if (!wanted)
        wanted = string_at(reader, reader->file->default_measure);
    reader->measure = count - 1;
    for (size_t i = 0; i < count; i++) {
        if (*wanted && !strcmp(name_of_measure(reader, i), wanted))
            reader->measure = i;
        out_printf(&reader->scratch, "%s%.64s", i ? ", " : "", name_of_measure(reader, i));
        if (reader->scratch.size_bytes > KIB)
            reader->scratch.size_bytes = KIB;
    }
    if (options->event && strcmp(name_of_measure(reader, reader->measure), wanted) != 0) {
        log_error("%s has no values named %s; it has %s", reader->name, wanted,
                  out_string(&reader->scratch));
        return -ENODATA;
    }
    /* Samples and their time are one thing said twice. */
    if (!options->event && count > 1 && strcmp(name_of_measure(reader, 0), "samples") != 0)
        log_status("reading the %s of %s; --event takes %s",
                   name_of_measure(reader, reader->measure), reader->name,
                   out_string(&reader->scratch));
    return 0;
}

static uint64_t nanoseconds_in(const char *unit)
{
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {{"nanoseconds", 1},
                 {"microseconds", NS_PER_US},
                 {"milliseconds", NS_PER_MS},
                 {"seconds", NS_PER_SEC}};

    for (size_t i = 0; i < ARRAY_LEN(units); i++)
        if (!strcmp(unit, units[i].name))
            return units[i].ns;
    return 0;
}

static int choose_unit(struct pprof_reader *reader)
{
    const Pprof__Profile *file = reader->file;
    struct profile *model = reader->import->model;
    const char *name = name_of_measure(reader, reader->measure);
    const char *unit = string_at(reader, file->measures[reader->measure]->unit);
    enum sample_mode mode = 0;
    uint64_t period_ns = 0;

    while (mode < MODE_MEMORY && strcmp(name, sample_mode_names[mode]) != 0)
        mode++;
    if (!file->period_measure ||
        __builtin_mul_overflow(file->period,
                               nanoseconds_in(string_at(reader, file->period_measure->unit)),
                               &period_ns))
        period_ns = 0;

    reader->scale = 1;
    if (nanoseconds_in(unit)) {
        import_set_time_unit(reader->import, mode < MODE_MEMORY ? mode : MODE_OFFCPU, period_ns);
        reader->scale = (double)nanoseconds_in(unit);
    } else if (!strcmp(unit, "bytes")) {
        model->mode = strstr(name, "alloc") ? MODE_FAULTS : MODE_MEMORY;
        model->unit = PROFILE_BYTES;
        model->unit_weight = 1;
    }
    if (*name && (mode == MODE_MEMORY || !nanoseconds_in(unit))) {
        uint32_t kept = stacks_add_name(model->stacks, name);

        if (!kept)
            return log_no_memory();
        model->measure = stacks_name(model->stacks, kept);
    }
    if (file->duration_ns > 0 && file->duration_ns < LATEST_NS)
        model->recorded_ns = (uint64_t)file->duration_ns;
    if (model->recorded_ns && file->start_unix_ns > 0 && file->start_unix_ns < LATEST_NS) {
        model->from_ns = file->start_unix_ns;
        model->to_ns = file->start_unix_ns + file->duration_ns;
    }
    return 0;
}

static int index_by_id(struct table *table, uint64_t id, const void *part)
{
    const void **slot = table_insert(table, &id);

    if (!slot)
        return log_no_memory();
    *slot = part;
    return 0;
}

static const void *find_by_id(const struct table *table, uint64_t id)
{
    const void **slot = table_find(table, &id);

    return slot ? *slot : NULL;
}

/* Our own files have a script's file after the function's name too. */
static const char *bare_name(struct pprof_reader *reader, const char *name, const char *file,
                             bool *had_file)
{
    struct out *scratch = &reader->scratch;
    const char *slash = strrchr(file, '/');
    size_t length = strlen(name);

    scratch->size_bytes = 0;
    out_printf(scratch, " (%s)", slash ? slash + 1 : file);
    *had_file = length > scratch->size_bytes &&
                !strcmp(name + length - scratch->size_bytes, out_string(scratch));
    if (!*had_file)
        return name;
    length -= scratch->size_bytes;
    scratch->size_bytes = 0;
    out_bytes(scratch, name, length);
    return out_string(scratch);
}

static void name_line(struct pprof_reader *reader, const Pprof__Line *line, struct frame_text *text)
{
    const Pprof__Function *function = find_by_id(reader->functions, line->function);
    bool is_script;

    reader->is_damaged |= !function;
    if (!function)
        return;
    text->file = string_at(reader, function->file);
    text->function = bare_name(
        reader, string_at(reader, function->name ? function->name : function->system_name),
        text->file, &is_script);
    text->line = line->number > 0 && line->number <= UINT32_MAX ? (uint32_t)line->number : 0;
    text->runtime = import_runtime_of_file(text->file, strlen(text->file));
    if (is_script || text->runtime)
        text->kind = FRAME_SCRIPT;
}

static uint32_t make_frame(struct pprof_reader *reader, const Pprof__Location *location,
                           size_t line)
{
    const Pprof__Mapping *mapping = find_by_id(reader->mappings, location->mapping);
    struct frame_text text = {.module = mapping ? string_at(reader, mapping->path) : ""};

    if (import_is_kernel_module(text.module))
        text.kind = FRAME_KERNEL;
    else if (line + 1 < location->n_lines)
        text.kind = FRAME_INLINED;
    else if (!strcmp(text.module, "[jit]"))
        text.kind = FRAME_JIT;
    if (line < location->n_lines)
        name_line(reader, location->lines[line], &text);

    /* Only with no place in memory is the address the file's own, by which it can be named later.
     */
    if (mapping && !mapping->start && !mapping->limit && mapping->build_id) {
        text.build_id = string_at(reader, mapping->build_id);
        text.address = !text.function || *text.function == '[' ? location->address : 0;
    }
    if (!text.function || !*text.function) {
        const char *slash = strrchr(text.module, '/');

        reader->scratch.size_bytes = 0;
        out_printf(&reader->scratch, "[%s%s0x%" PRIx64 "]", slash ? slash + 1 : text.module,
                   *text.module ? "+" : "",
                   location->address + (mapping ? mapping->file_offset - mapping->start : 0));
        text.function = out_string(&reader->scratch);
    }
    return reader->scratch.error ? 0 : stacks_add_frame_text(reader->import->options.stacks, &text);
}

static int add_location(struct pprof_reader *reader, const Pprof__Location *location)
{
    struct pprof_location *known = table_insert(reader->locations, &location->id);
    size_t count = max_u64(location->n_lines, 1);

    if (!known || ARRAY_RESERVE(reader->location_frames, reader->location_frame_capacity,
                                reader->location_frame_count + count))
        return log_no_memory();
    *known = (struct pprof_location){reader->location_frame_count, count};
    while (count-- && !is_over_budget(reader))
        if (!(reader->location_frames[reader->location_frame_count++] =
                  make_frame(reader, location, count)))
            return log_no_memory();
    return check_budget(reader);
}

static int read_labels(struct pprof_reader *reader, const Pprof__Sample *sample,
                       struct import_thread *thread)
{
    for (size_t i = 0; i < sample->n_labels; i++) {
        const Pprof__Label *label = sample->labels[i];
        const char *key = string_at(reader, label->key), *text = string_at(reader, label->text);

        if (!strcmp(key, "pid") && label->number > 0 && label->number <= INT32_MAX)
            thread->pid = (uint32_t)label->number;
        if (*text &&
            (!strcmp(key, "thread") || !strcmp(key, "thread name") ||
             !strcmp(key, "thread_name")) &&
            !(thread->name = stacks_add_name(reader->import->options.stacks, text)))
            return log_no_memory();
    }
    return 0;
}

static int add_sample(struct pprof_reader *reader, const Pprof__Sample *sample)
{
    const struct profile *model = reader->import->model;
    struct import_thread thread = {0};
    size_t depth = 0;

    if (sample->n_values != reader->file->n_measures)
        return say_damaged(reader);
    reader->negative_count += sample->values[reader->measure] < 0;
    if (sample->values[reader->measure] <= 0)
        return 0;
    for (size_t i = sample->n_locations; i--;) {
        const struct pprof_location *location =
            table_find(reader->locations, &sample->locations[i]);

        if (!location)
            return say_damaged(reader);
        reader->spent_bytes += location->count * sizeof(*reader->frames);
        if (check_budget(reader))
            return -E2BIG;
        if (ARRAY_RESERVE(reader->frames, reader->frame_capacity, depth + location->count))
            return log_no_memory();
        memcpy(reader->frames + depth, reader->location_frames + location->first,
               location->count * sizeof(*reader->frames));
        depth += location->count;
    }

    double value = (double)sample->values[reader->measure] * reader->scale;
    int error = read_labels(reader, sample, &thread);
    return error ? error
                 : import_add(reader->import, &thread,
                              stacks_add_stack(model->stacks, reader->frames, depth), 0,
                              model->unit == PROFILE_COUNTS ? value
                                                            : value / (double)model->unit_weight);
}

static int read_profile(struct pprof_reader *reader)
{
    const Pprof__Profile *file = reader->file;
    int error = choose_measure(reader);

    if (!error)
        error = choose_unit(reader);
    for (size_t i = 0; !error && i < file->n_mappings; i++)
        error = index_by_id(reader->mappings, file->mappings[i]->id, file->mappings[i]);
    for (size_t i = 0; !error && i < file->n_functions; i++)
        error = index_by_id(reader->functions, file->functions[i]->id, file->functions[i]);
    for (size_t i = 0; !error && i < file->n_locations; i++)
        error = add_location(reader, file->locations[i]);
    for (size_t i = 0; !error && i < file->n_samples; i++)
        error = add_sample(reader, file->samples[i]);
    if (!error)
        error = check_budget(reader);
    if (!error && reader->is_damaged)
        return say_damaged(reader);
    if (!error && reader->negative_count)
        log_warning("%zu stacks of %s have negative values, and were left out; to compare two "
                    "profiles, give both to `stacksample diff`",
                    reader->negative_count, reader->name);
    return error;
}

int pprof_read(struct import *import, struct export_input *input)
{
    const void *data;
    size_t size_bytes;
    int error = export_input_all(input, MAX_FILE_BYTES, &data, &size_bytes);

    if (error == -E2BIG)
        log_error("%s is not text, and is past the limit of 256 MiB for a pprof profile",
                  export_input_name(input));
    if (error)
        return error;

    errno = 0;
    Pprof__Profile *file = pprof__profile__unpack(NULL, size_bytes, data);
    if (!file)
        return errno == ENOMEM ? log_no_memory() : -EBADMSG;

    struct pprof_reader reader = {
        .import = import,
        .name = export_input_name(input),
        .file = file,
        .budget_bytes = LEAST_BUDGET_BYTES + MOST_EXPANSION * size_bytes,
        .mappings = table_new(sizeof(uint64_t), sizeof(void *)),
        .functions = table_new(sizeof(uint64_t), sizeof(void *)),
        .locations = table_new(sizeof(uint64_t), sizeof(struct pprof_location)),
        .scratch = OUT_MEMORY,
    };
    if (!file->n_measures || !file->n_strings || *file->strings[0])
        error = -EBADMSG;
    else if (!reader.mappings || !reader.functions || !reader.locations)
        error = log_no_memory();
    else
        error = read_profile(&reader);
    table_free(reader.mappings);
    table_free(reader.functions);
    table_free(reader.locations);
    free(reader.location_frames);
    free(reader.frames);
    out_free(&reader.scratch);
    pprof__profile__free_unpacked(file, NULL);
    return error;
}
