/* Where a profile goes, and in which format. Functions that fail explain on stderr. */
#pragma once

#include "core/out.h"
#include "stacksample/commands/commands.h"
#include "stacksample/source/source.h"

enum profile_format {
    FORMAT_FOLDED,
    FORMAT_TOP,
    FORMAT_SVG,
    FORMAT_HTML,
    FORMAT_PPROF,
    FORMAT_PERF_SCRIPT,
};

/* Start it as zeroes, with the default `format`. */
struct output {
    const char *path, *title;
    enum profile_format format;
    bool has_chosen_format;
    struct out out;
    bool has_made_file;
};

/* clang-format off */
#define OUTPUT_CLI_OPTIONS(formats) \
    {'o', "output", "FILE", "write to FILE, in the format that its ending names"}, \
    {OPTION_FORMAT, "format", "FORMAT", formats}, \
    {OPTION_TITLE, "title", "TEXT", "the heading of a graph or page"}
/* clang-format on */
#define ALL_FORMATS "folded (default), top, svg, html, pprof or perf-script"

bool output_has_option(int id);
int output_take_option(struct output *output, struct cli *cli, int id);
/* After CLI_END: settles the format. */
int output_finish_options(struct output *output, struct cli *cli);

bool output_is_stdout(const struct output *output);
/* Whether the format needs the samples' times, and so a recording. */
bool output_needs_recording(const struct output *output);

/* Makes sure that the file can be written, and leaves what it holds until output_begin(). */
int output_open(struct output *output);
/* Fails if the output would replace the file at `path`. */
int output_check_input(const struct output *output, const char *path);
struct out *output_begin(struct output *output);
int output_write_report(struct output *output, const struct profile *profile);
int output_write_source(struct output *output, struct profile_source *source,
                        const struct recording_query *query);
/* The same two for a capture that has just ended. */
int output_write_profile(struct output *output, const struct profile *profile);
int output_write_recording(struct output *output, struct recording *recording,
                           const struct recording_query *query);
/* With an `error`, it removes a file that output_open() made. Returns that error, or its own. */
int output_close(struct output *output, int error);
