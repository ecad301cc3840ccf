#include "stacksample/commands/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/log.h"
#include "core/out_file.h"
#include "export/folded.h"
#include "export/perf_script.h"
#include "export/pprof.h"
#include "export/svg.h"
#include "export/top.h"
#include "stacksample/viewer/viewer.h"

static const char *const format_names[] = {"folded", "top",         "svg", "html",
                                           "pprof",  "perf-script", NULL};

static const struct {
    const char *ending;
    enum profile_format format;
} endings[] = {
    {".folded", FORMAT_FOLDED},
    {".collapsed", FORMAT_FOLDED},
    {".top", FORMAT_TOP},
    {".svg", FORMAT_SVG},
    {".html", FORMAT_HTML},
    {".htm", FORMAT_HTML},
    {".pprof", FORMAT_PPROF},
    {".pprof.gz", FORMAT_PPROF},
    {".pb.gz", FORMAT_PPROF},
    {".pb", FORMAT_PPROF},
    {".prof", FORMAT_PPROF},
    {".perf", FORMAT_PERF_SCRIPT},
    {".perf-script", FORMAT_PERF_SCRIPT},
};

bool output_has_option(int id)
{
    return id == 'o' || id == OPTION_FORMAT || id == OPTION_TITLE;
}

int output_take_option(struct output *output, struct cli *cli, int id)
{
    int format;

    if (id == 'o') {
        output->path = strcmp(cli->value, "-") != 0 ? cli->value : NULL;
    } else if (id == OPTION_TITLE) {
        output->title = cli->value;
    } else {
        if (cli_choice(cli, format_names, &format))
            return -EINVAL;
        output->format = format;
        output->has_chosen_format = true;
    }
    return 0;
}

int output_finish_options(struct output *output, struct cli *cli)
{
    size_t length = output->path && !output->has_chosen_format ? strlen(output->path) : 0;

    for (size_t i = 0; length && i < ARRAY_LEN(endings); i++)
        if (length >= strlen(endings[i].ending) &&
            !strcasecmp(output->path + length - strlen(endings[i].ending), endings[i].ending))
            output->format = endings[i].format;
    if (output->format == FORMAT_PPROF && !output->path && isatty(STDOUT_FILENO))
        return cli_usage_error(cli, "pprof is not text, so give -o FILE");
    return 0;
}

bool output_is_stdout(const struct output *output)
{
    return !output->path || !strcmp(output->path, "/dev/stdout");
}

bool output_needs_recording(const struct output *output)
{
    return output->format == FORMAT_HTML || output->format == FORMAT_PERF_SCRIPT;
}

int output_open(struct output *output)
{
    const char *path = output->path;
    int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;

    if (output_is_stdout(output))
        return out_open(&output->out, NULL);
    out_init_fd(&output->out, -1, path);
    if (recording_is_database(path)) {
        log_error("%s is a database, perhaps a recording, so it is not overwritten; "
                  "choose another name",
                  path);
        return -EEXIST;
    }
    output->out.fd = open(path, flags | O_EXCL, 0666);
    output->has_made_file = output->out.fd >= 0;
    if (output->out.fd < 0 && errno == EEXIST)
        output->out.fd = open(path, flags, 0666);
    if (output->out.fd < 0) {
        log_error("cannot create %s: %s; choose another path", path, strerror(errno));
        return -EIO;
    }
    output->out.owns_fd = true;
    return 0;
}

int output_check_input(const struct output *output, const char *path)
{
    struct stat in, out;

    if (!output->out.owns_fd || fstat(output->out.fd, &out) || !S_ISREG(out.st_mode) ||
        stat(path, &in) || in.st_dev != out.st_dev || in.st_ino != out.st_ino)
        return 0;
    log_error("%s is what is to be read, so it is not overwritten; choose another name", path);
    return -EEXIST;
}

struct out *output_begin(struct output *output)
{
    struct stat status;

    if (output->out.owns_fd && !fstat(output->out.fd, &status) && S_ISREG(status.st_mode) &&
        ftruncate(output->out.fd, 0))
        output->out.error = -errno;
    return &output->out;
}

int output_write_report(struct output *output, const struct profile *profile)
{
    struct out *out = output_begin(output);
    int error;

    if (output->format == FORMAT_SVG)
        error = svg_write(out, profile, output->title);
    else if (output->format == FORMAT_TOP)
        error = top_write(out, profile);
    else if (output->format == FORMAT_PPROF)
        error = pprof_write(out, profile);
    else
        error = folded_write(out, profile);
    return error ? log_no_memory() : 0;
}

static int add_perf_script_row(void *context, const struct recording_row *row)
{
    struct perf_script_writer *writer = context;
    struct perf_script_sample sample = {row->unix_ns, row->weight_ns,   row->process->pid, row->tid,
                                        row->cpu,     row->thread_name, row->stack};

    return perf_script_add(writer, &sample) ? log_no_memory() : writer->out->error != 0;
}

static int write_perf_script(struct out *out, struct profile_source *source,
                             const struct recording_query *query)
{
    struct profile *model = source_model(source, query);
    struct perf_script_writer writer = {.out = out, .model = model};
    int result =
        model ? source_scan(source, query, 0, add_perf_script_row, &writer) : log_no_memory();

    perf_script_finish(&writer);
    profile_free(model);
    return result < 0 ? result : 0;
}

int output_write_source(struct output *output, struct profile_source *source,
                        const struct recording_query *query)
{
    if (output->format == FORMAT_HTML)
        return viewer_write_html(output_begin(output), source, query, output->title);
    return write_perf_script(output_begin(output), source, query);
}

/* A server's symbols may have come after a capture's first samples were named. */
static struct rewriter *rewriter_for_capture(void)
{
    return getenv("DEBUGINFOD_URLS") ? rewriter_new(&(struct rewrite_options){0}) : NULL;
}

int output_write_profile(struct output *output, const struct profile *profile)
{
    struct rewriter *rewriter = rewriter_for_capture();
    struct profile *named = NULL;
    int error = rewriter ? rewriter_copy_profile(rewriter, profile, &named) : 0;

    if (!error)
        error = output_write_report(output, named ? named : profile);
    profile_free(named);
    rewriter_free(rewriter);
    return error;
}

int output_write_recording(struct output *output, struct recording *recording,
                           const struct recording_query *query)
{
    struct profile_source source = source_of_recording(recording, rewriter_for_capture());
    int error = output_write_source(output, &source, query);

    rewriter_free(source.rewriter);
    return error;
}

int output_close(struct output *output, int error)
{
    int close_error = out_close(&output->out);

    if ((error || close_error) && output->has_made_file)
        unlink(output->path);
    return error ? error : close_error;
}
