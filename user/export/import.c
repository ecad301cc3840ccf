#include "export/import.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/array.h"
#include "core/log.h"
#include "export/readers.h"

#define NOT_A_PROFILE "not a recording, a folded file, perf script's output or a pprof profile"

static bool ends_with(const char *text, size_t length, const char *ending)
{
    return length >= strlen(ending) &&
           !memcmp(text + length - strlen(ending), ending, strlen(ending));
}

const char *import_runtime_of_file(const char *file, size_t length)
{
    static const char *const runtimes[][2] = {
        {".py", "python"}, {".rb", "ruby"},  {".php", "php"},  {".pl", "perl"}, {".pm", "perl"},
        {".js", "node"},   {".mjs", "node"}, {".cjs", "node"}, {".ts", "node"},
    };

    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
        if (ends_with(file, length, runtimes[i][0]))
            return runtimes[i][1];
    return NULL;
}

const char *import_runtime_of_name(const char *name)
{
    size_t length = strlen(name);

    if (!length || name[--length] != ')')
        return NULL;
    while (length && strchr("0123456789:", name[length - 1]))
        length--;
    return import_runtime_of_file(name, length);
}

bool import_is_kernel_module(const char *module)
{
    const char *slash = strrchr(module, '/');
    const char *object = strstr(slash ? slash : module, ".ko");

    return !strncmp(module, "[kernel", strlen("[kernel")) ||
           !strncmp(slash ? slash + 1 : module, "vmlinux", strlen("vmlinux")) ||
           (object && (!object[3] || object[3] == '.'));
}

void import_set_time_unit(struct import *import, enum sample_mode mode, uint64_t period_ns)
{
    struct profile *model = import->model;
    bool has_samples = period_ns >= NS_PER_US && period_ns <= NS_PER_SEC;

    model->mode = mode;
    model->hertz = has_samples ? (unsigned)lround((double)NS_PER_SEC / (double)period_ns) : 0;
    has_samples &= mode == MODE_CPU || mode == MODE_WALL;
    model->unit = has_samples ? PROFILE_SAMPLES : PROFILE_MICROSECONDS;
    model->unit_ns = has_samples ? period_ns : NS_PER_US;
}

int import_add(struct import *import, const struct import_thread *thread, uint32_t stack,
               int64_t time_ns, double value)
{
    bool keeps_time = import->has_times && import->options.keeps_times;
    struct import_thread known = {
        thread->pid, keeps_time || thread->tid == thread->pid ? thread->tid : 0, thread->name};
    uint32_t *thread_number = stack ? table_insert(import->thread_numbers, &known) : NULL;

    if (!thread_number ||
        ARRAY_RESERVE(import->threads, import->thread_capacity, import->thread_count + 1) ||
        ARRAY_RESERVE(import->samples, import->sample_capacity, import->sample_count + 1))
        return log_no_memory();
    if (!*thread_number) {
        import->threads[import->thread_count++] = known;
        *thread_number = (uint32_t)import->thread_count;
    }

    uint32_t key[2] = {*thread_number - 1, stack};
    size_t fresh = 0, *number = keeps_time ? &fresh : table_insert(import->sample_numbers, key);
    if (!number)
        return log_no_memory();
    if (!*number) {
        import->samples[import->sample_count++] =
            (struct import_sample){keeps_time ? time_ns : 0, 0, key[0], stack};
        *number = import->sample_count;
    }
    import->samples[*number - 1].value += value;
    return 0;
}

/* The files that people are most likely to have taken for a profile that we read. */
static int refuse_other_kinds(const struct export_input *input)
{
    static const char *const kinds[][2] = {
        {"PERFILE2", "perf's binary file; give the text that `perf script -i FILE` prints"},
        {"SQLite format 3", "a compressed or piped recording; give the plain file"},
        {"\x28\xb5\x2f\xfd", "compressed with zstd; decompress it, or use gzip"},
        {"\xfd"
         "7zXZ",
         "compressed with xz; decompress it, or use gzip"},
        {"BZh91AY", "compressed with bzip2; decompress it, or use gzip"},
        {"PK\x03\x04", "a zip archive; unpack it"},
        {"<?xml", "SVG or other XML, " NOT_A_PROFILE},
        {"<!DOCTYPE", "a web page, " NOT_A_PROFILE},
        {"{\"", "JSON, " NOT_A_PROFILE},
        {"[{", "JSON, " NOT_A_PROFILE},
    };
    size_t size_bytes;
    const char *start = export_input_peek(input, &size_bytes);

    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        if (size_bytes >= strlen(kinds[i][0]) && !memcmp(start, kinds[i][0], strlen(kinds[i][0]))) {
            log_error("%s is %s", export_input_name(input), kinds[i][1]);
            return -EINVAL;
        }
    }
    return 0;
}

static int read_input(struct import *import, struct export_input *input)
{
    size_t size_bytes;
    const char *start = export_input_peek(input, &size_bytes);
    int error = refuse_other_kinds(input);

    if (error)
        return error;
    if (export_input_is_binary(input)) {
        import->format = IMPORT_PPROF;
        error = pprof_read(import, input);
        if (error == -EBADMSG)
            log_error("%s is not text, and is not a recording or a whole pprof profile",
                      export_input_name(input));
        return error;
    }
    if (!perf_script_recognises(start, size_bytes))
        return folded_read(import, input);
    import->format = IMPORT_PERF_SCRIPT;
    return perf_script_read(import, input);
}

struct import *import_read(int fd, const char *name, const struct import_options *options)
{
    struct export_input *input = export_input_open(fd, name);
    struct import *import = input ? calloc(1, sizeof(*import)) : NULL;
    int error = -EIO;

    if (import) {
        import->options = *options;
        import->model = profile_new(options->stacks, MODE_CPU, 0);
        import->thread_numbers = table_new(sizeof(struct import_thread), sizeof(uint32_t));
        import->sample_numbers = table_new(2 * sizeof(uint32_t), sizeof(size_t));
    }
    if (import && import->model && import->thread_numbers && import->sample_numbers)
        error = read_input(import, input);
    else if (input)
        log_no_memory();
    export_input_close(input);
    if (error) {
        import_free(import);
        return NULL;
    }
    /* Of what the file only counts, the user may say what it is. */
    if (options->has_mode && import->model->unit == PROFILE_COUNTS &&
        !sample_mode_is_bytes(options->mode))
        import->model->mode = options->mode;
    table_free(import->sample_numbers);
    import->sample_numbers = NULL;
    return import;
}

void import_free(struct import *import)
{
    if (!import)
        return;
    profile_free(import->model);
    table_free(import->thread_numbers);
    table_free(import->sample_numbers);
    free(import->threads);
    free(import->samples);
    free(import);
}
