#include "export/import.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/log.h"
#include "export/perf_line.h"
#include "export/readers.h"

#define NOT_A_PROFILE "not a recording, a folded file, perf script's output or a pprof profile"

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
