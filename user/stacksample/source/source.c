#include "stacksample/source/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/log.h"
#include "stacksample/source/imported.h"

bool source_has_option(int id)
{
    return id >= OPTION_SOURCE_MODE && id <= OPTION_SOURCE_PER_PID;
}

int source_take_option(struct source_options *options, struct cli *cli, int id)
{
    int mode;

    switch (id) {
    case OPTION_SOURCE_MODE:
        if (cli_choice(cli, sample_mode_names, &mode))
            return -EINVAL;
        options->mode = mode;
        options->has_mode = true;
        break;
    case OPTION_SOURCE_EVENT:
        options->event = cli->value;
        break;
    case OPTION_SOURCE_NO_RUNTIMES:
        options->frames.hides_runtimes = true;
        break;
    case OPTION_SOURCE_PER_PID:
        options->root = ROOT_THREAD_AND_PID;
        break;
    default:
        options->frames.lines = id == OPTION_SOURCE_LINES ? LINES_SHOWN : LINES_HIDDEN;
    }
    return 0;
}

static int open_recording(struct profile_source *source, const char *path)
{
    if (source->options.event) {
        log_error("%s is a recording, which has modes and no events; use --mode", path);
        return -EINVAL;
    }
    source->recording = recording_open(path);
    source->has_threads = source->has_pids = source->has_times = source->has_dates = true;
    return source->recording ? 0 : -EIO;
}

static int open_import(struct profile_source *source, const char *path)
{
    struct source_options *options = &source->options;
    struct import_options wanted = {options->stacks, options->event, options->mode,
                                    options->has_mode, options->needs_times};
    int fd =
        strcmp(path, "-") != 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY) : dup(STDIN_FILENO);

    if (fd < 0) {
        log_error("cannot open %s: %s", path, strerror(errno));
        return -EIO;
    }
    source->imported = imported_read(fd, source->name, &wanted);
    if (!source->imported)
        return -EIO;

    const struct import *import = source->imported->import;
    if (!import->sample_count) {
        log_error("there are no samples in %s", source->name);
        return -ENODATA;
    }
    source->is_folded = import->format == IMPORT_FOLDED;
    source->has_times = import->has_times;
    source->has_dates = import->model->to_ns != 0;
    for (size_t i = 0; i < import->thread_count; i++) {
        source->has_threads |= import->threads[i].name != 0;
        source->has_pids |= import->threads[i].pid != 0;
    }
    /* Every pprof file has lines, asked for or not. Elsewhere someone chose to have them. */
    if (import->format == IMPORT_PPROF && options->frames.lines == LINES_AS_FOUND)
        options->frames.lines = LINES_HIDDEN;
    if (options->root != ROOT_THREAD && !source->has_pids) {
        log_error("%s does not say which process each stack is of", source->name);
        return -ENODATA;
    }
    return 0;
}

struct profile_source *source_open(const char *path, const struct source_options *options)
{
    struct profile_source *source = malloc(sizeof(*source));
    bool is_stdin = !strcmp(path, "-");

    if (!source) {
        log_no_memory();
        return NULL;
    }
    *source =
        (struct profile_source){.name = is_stdin ? "standard input" : path, .options = *options};

    bool is_recording = !is_stdin && recording_is_database(path);
    int error = is_recording ? open_recording(source, path) : open_import(source, path);
    if (!error && !(source->rewriter = rewriter_new(&source->options.frames)))
        error = log_no_memory();
    if (!error)
        return source;
    source_close(source);
    return NULL;
}

struct profile_source source_of_recording(struct recording *recording, struct rewriter *rewriter)
{
    return (struct profile_source){.name = "the recording",
                                   .recording = recording,
                                   .rewriter = rewriter,
                                   .has_threads = true,
                                   .has_pids = true,
                                   .has_times = true,
                                   .has_dates = true};
}

void source_close(struct profile_source *source)
{
    if (!source)
        return;
    rewriter_free(source->rewriter);
    recording_close(source->recording);
    imported_free(source->imported);
    free(source);
}

int source_refresh(struct profile_source *source)
{
    rewriter_forget(source->rewriter);
    return source->recording ? recording_refresh(source->recording) : 0;
}

void source_release(struct profile_source *source)
{
    if (source->recording)
        recording_release(source->recording);
}

const struct recording_info *source_info(const struct profile_source *source)
{
    return source->recording ? recording_info(source->recording) : &source->imported->info;
}

struct stacks *source_stacks(const struct profile_source *source)
{
    return source->recording ? recording_stacks(source->recording)
                             : source->imported->import->model->stacks;
}

struct profile *source_model(const struct profile_source *source,
                             const struct recording_query *query)
{
    if (!source->recording)
        return imported_model(source->imported, query);
    return profile_new(source_stacks(source), query->mode,
                       recording_hertz(source->recording, query, NULL));
}

int source_lost(struct profile_source *source, const struct recording_query *query, uint64_t *count)
{
    if (source->recording)
        return recording_lost(source->recording, query, count);

    const struct recording_info *info = source_info(source);
    *count = query->from_ns < info->to_ns && query->to_ns > info->from_ns
                 ? source->imported->import->lost
                 : 0;
    return 0;
}

int source_heat(struct profile_source *source, const struct recording_query *query,
                uint64_t step_ns, struct recording_bucket *buckets, size_t count)
{
    if (source->recording)
        return recording_heat(source->recording, query, step_ns, buckets, count);
    imported_heat(source->imported, query, step_ns, buckets, count);
    return 0;
}

int source_processes(struct profile_source *source, const struct recording_query *query,
                     struct recording_process **processes, size_t *count)
{
    return source->recording ? recording_processes(source->recording, query, processes, count)
                             : imported_processes(source->imported, query, processes, count);
}

static int rewrite_row(struct profile_source *source, struct recording_row *row)
{
    struct stacks *stacks = source_stacks(source);
    enum source_root root = source->options.root;

    if (root != ROOT_THREAD) {
        const char *name = root == ROOT_THREAD_AND_PID && row->thread_name
                               ? stacks_name(stacks, row->thread_name)
                               : row->process->comm;
        char text[256];

        snprintf(text, sizeof(text), "%.200s-%u", name, row->process->pid);
        row->thread_name = stacks_add_name(stacks, text);
        if (!row->thread_name)
            return log_no_memory();
    }
    return rewriter_apply(source->rewriter, stacks, &row->stack);
}

struct rewriting_scan {
    struct profile_source *source;
    recording_visit *visit;
    void *context;
};

static int visit_rewritten(void *context, const struct recording_row *stored)
{
    const struct rewriting_scan *scan = context;
    struct recording_row row = *stored;
    int error = rewrite_row(scan->source, &row);

    return error ? error : scan->visit(scan->context, &row);
}

int source_scan(struct profile_source *source, const struct recording_query *query,
                uint64_t step_ns, recording_visit *visit, void *context)
{
    struct rewriting_scan scan = {source, visit, context};

    return source->recording
               ? recording_scan(source->recording, query, step_ns, visit_rewritten, &scan)
               : imported_scan(source->imported, query, step_ns, visit_rewritten, &scan);
}

static int add_row_to_profile(void *context, const struct recording_row *row)
{
    struct profile *profile = context;
    double value = (double)row->weight_ns / (double)profile->unit_weight;

    return profile_add(profile, row->thread_name, row->stack, value) ? log_no_memory() : 0;
}

static int profile_recording(struct profile_source *source, const struct recording_query *query,
                             struct profile **profile)
{
    struct recording_query range = *query;
    struct profile *stored;
    int error = recording_profile(source->recording, query, &stored);

    if (error)
        return error;
    range.from_ns = stored->from_ns;
    range.to_ns = stored->to_ns;
    stored->recorded_ns = recording_covered_ns(source->recording, &range);
    if (source->options.root == ROOT_THREAD)
        error = rewriter_copy_profile(source->rewriter, stored, profile);
    else if ((*profile = profile_new_like(stored, stored->stacks)))
        error = source_scan(source, query, INT64_MAX, add_row_to_profile, *profile);
    else
        error = log_no_memory();
    profile_free(stored);
    return error;
}

/* From the values and not their weights, which are whole numbers. */
static int profile_import(struct profile_source *source, const struct recording_query *query,
                          struct profile **profile)
{
    struct imported_cursor at = imported_start(source->imported, query);
    int error = (*profile = source_model(source, query)) ? 0 : log_no_memory();

    while (!error && imported_next(&at)) {
        error = rewrite_row(source, &at.row);
        if (!error && profile_add(*profile, at.row.thread_name, at.row.stack, at.value))
            error = log_no_memory();
    }
    return error;
}

int source_profile(struct profile_source *source, const struct recording_query *query,
                   struct profile **profile)
{
    *profile = NULL;

    int error = source->recording ? profile_recording(source, query, profile)
                                  : profile_import(source, query, profile);
    if (error) {
        profile_free(*profile);
        *profile = NULL;
    }
    return error;
}
