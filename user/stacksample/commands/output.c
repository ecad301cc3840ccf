#include "stacksample/commands/output.h"

#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/log.h"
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
    enum format format;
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

struct out *output_begin(struct output *output)
{
    struct stat status;

    if (output->out.owns_fd && !fstat(output->out.fd, &status) && S_ISREG(status.st_mode) &&
        ftruncate(output->out.fd, 0))
        output->out.error = -errno;
    return &output->out;
}

int output_write_profile(struct output *output, const struct profile *profile)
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

int output_write_recording(struct output *output, struct recording *recording,
                           const struct recording_query *query)
{
    if (output->format == FORMAT_HTML)
        return viewer_write_html(output_begin(output), recording, query, output->title);
    return perf_script_write(output_begin(output), recording, query);
}

int output_close(struct output *output, int error)
{
    int close_error = out_close(&output->out);

    if ((error || close_error) && output->has_made_file)
        unlink(output->path);
    return error ? error : close_error;
}
