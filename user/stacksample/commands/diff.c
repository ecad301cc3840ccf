#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/array.h"
#include "core/log.h"
#include "stacksample/commands/output.h"
#include "stacksample/commands/selection.h"
#include "export/folded.h"
#include "export/top.h"
#include "export/svg.h"

static const struct cli_option options[] = {
    SELECTION_CLI_OPTIONS,
    OUTPUT_CLI_OPTIONS("top (default) or svg"),
    {0},
};

static const struct cli_command command = {
    .name = "stacksample diff",
    .usage = "stacksample diff BEFORE AFTER [OPTIONS]",
    .summary =
        "Compares each function's share of two profiles. Each is a folded file, - for standard\n"
        "input, a recording, or RECORDING@FROM..TO. Filters apply to recordings.",
    .options = options,
    .examples = "stacksample diff old.folded new.folded\n"
                "stacksample diff stacks.db@02:00..03:00 stacks.db@03:10..03:25 -o change.svg\n"
                "stacksample diff stacks.db@yesterday..yesterday stacks.db@-1h.. --comm postgres",
};

struct side {
    char *path;
    const char *from, *to;
    bool is_recording;
    struct profile *profile;
};

struct diff {
    struct side sides[2];
    struct selection selection;
    struct output output;
    struct stacks *stacks;
};

/* Spells a recording's stacks as a folded file would, so that the two kinds compare. */
struct respelling {
    const struct stacks *from;
    struct stacks *to;
    struct out name;
    uint32_t *frames, *path;
    size_t frame_capacity, path_capacity;
};

static int parse_side(struct side *side, char *word, struct cli *cli)
{
    side->path = word;
    side->is_recording = recording_is_database(word);
    if (!access(word, F_OK))
        return 0;

    /* Both a path and a time can hold an '@'. */
    for (char *at = strchr(word, '@'); at; at = strchr(at + 1, '@')) {
        char *dots = strstr(at, "..");

        *at = '\0';
        if (access(word, F_OK)) {
            *at = '@';
            continue;
        }
        if (!dots)
            return cli_usage_error(cli, "a range is written %s@FROM..TO", word);
        *dots = '\0';
        *side = (struct side){word, at + 1, dots + 2, .is_recording = true};
        return selection_check_times(cli, side->from, side->to);
    }
    return 0;
}

static int parse_options(struct diff *diff, struct cli *cli)
{
    int id;

    while ((id = cli_next(cli)) >= 0)
        if (output_has_option(id) ? output_take_option(&diff->output, cli, id)
                                  : selection_take_option(&diff->selection, cli, id))
            return -EINVAL;
    if (id == CLI_EXIT || output_finish_options(&diff->output, cli))
        return -EINVAL;
    if (cli->operand_count != 2 || cli->command)
        return cli_usage_error(cli, "name two profiles, BEFORE and AFTER");
    if (diff->output.format != FORMAT_TOP && diff->output.format != FORMAT_SVG)
        return cli_usage_error(cli, "a difference is written as top or svg");
    if (parse_side(&diff->sides[0], cli->operands[0], cli) ||
        parse_side(&diff->sides[1], cli->operands[1], cli))
        return -EINVAL;
    if (selection_has_filter(&diff->selection) && !diff->sides[0].is_recording &&
        !diff->sides[1].is_recording)
        return cli_usage_error(cli, "-p, --comm and --cgroup apply only to recordings");
    return 0;
}

static uint32_t respell_frame(struct respelling *respelling, uint32_t number)
{
    if (ARRAY_RESERVE(respelling->frames, respelling->frame_capacity, (size_t)number + 1))
        return 0;
    if (!respelling->frames[number]) {
        const struct frame *frame = stacks_frame(respelling->from, number);
        const char *suffix = frame_suffix(frame->kind);

        respelling->name.size_bytes = 0;
        folded_put_name(&respelling->name, stacks_name(respelling->from, frame->name), suffix);
        if (respelling->name.error)
            return 0;
        respelling->name.size_bytes -= strlen(suffix);
        respelling->frames[number] = stacks_add_frame(respelling->to, out_string(&respelling->name),
                                                      NULL, *suffix ? frame->kind : FRAME_USER);
    }
    return respelling->frames[number];
}

static uint32_t respell_stack(struct respelling *respelling, const struct profile_entry *entry)
{
    size_t depth;
    const uint32_t *frames = stacks_stack(respelling->from, entry->stack, &depth);

    if (ARRAY_RESERVE(respelling->path, respelling->path_capacity, depth + 1))
        return 0;
    respelling->name.size_bytes = 0;
    folded_put_thread(&respelling->name, stacks_name(respelling->from, entry->thread_name), !depth);
    respelling->path[0] =
        stacks_add_frame(respelling->to, out_string(&respelling->name), NULL, FRAME_USER);
    for (size_t i = 0; i < depth && respelling->path[i]; i++)
        respelling->path[i + 1] = respell_frame(respelling, frames[i]);
    for (size_t i = 0; i <= depth; i++)
        if (!respelling->path[i])
            return 0;
    return stacks_add_stack(respelling->to, respelling->path, depth + 1);
}

static int copy_profile(const struct profile *source, struct stacks *stacks, struct profile **copy)
{
    struct respelling respelling = {source->stacks, stacks, .name = OUT_MEMORY};

    *copy = profile_new(stacks, source->mode, source->hertz);

    int error = *copy ? 0 : -ENOMEM;
    for (size_t i = 0; !error && i < source->count; i++) {
        uint32_t stack = respell_stack(&respelling, &source->entries[i]);

        error = stack ? profile_add(*copy, 0, stack, source->entries[i].value) : -ENOMEM;
    }
    out_free(&respelling.name);
    free(respelling.frames);
    free(respelling.path);
    if (error)
        return log_no_memory();
    (*copy)->from_ns = source->from_ns;
    (*copy)->to_ns = source->to_ns;
    (*copy)->has_mixed_rates = source->has_mixed_rates;
    return 0;
}

static int read_recording(struct diff *diff, struct side *side)
{
    struct recording *recording = recording_open(side->path);
    struct recording_query query;
    struct profile *profile = NULL;
    int error = recording ? selection_resolve(&diff->selection, recording, side->path, side->from,
                                              side->to, &query)
                          : -EIO;

    if (!error)
        error = recording_profile(recording, &query, &profile);
    if (!error) {
        /* The other side must be of the same mode. */
        diff->selection.mode = query.mode;
        diff->selection.has_mode = true;
        selection_explain_profile(&query, profile);
        error = copy_profile(profile, diff->stacks, &side->profile);
    }
    profile_free(profile);
    recording_close(recording);
    return error;
}

static int read_folded(struct diff *diff, struct side *side)
{
    bool is_stdin = !strcmp(side->path, "-");

    side->profile = profile_new(diff->stacks, MODE_CPU, 0);
    if (!side->profile)
        return log_no_memory();

    int fd = is_stdin ? dup(STDIN_FILENO) : open(side->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0) {
        log_error("cannot open %s: %s", side->path, strerror(errno));
        return -EIO;
    }
    return folded_read(fd, is_stdin ? "standard input" : side->path, side->profile);
}

static int read_side(struct diff *diff, struct side *side)
{
    int error = side->is_recording ? read_recording(diff, side) : read_folded(diff, side);

    if (error || side->profile->total > 0)
        return error;
    log_error("there are no samples to compare in %s", side->path);
    return -ENODATA;
}

static int compare(struct diff *diff)
{
    struct side *sides = diff->sides;

    diff->stacks = stacks_new();
    if (!diff->stacks)
        return log_no_memory();
    if (read_side(diff, &sides[0]) || read_side(diff, &sides[1]))
        return -EIO;

    struct out *out = output_begin(&diff->output);
    if (diff->output.format == FORMAT_SVG)
        return svg_write_diff(out, sides[0].profile, sides[1].profile, PROFILE_BY_SHARE,
                              diff->output.title);
    return top_write_diff(out, sides[0].profile, sides[1].profile) ? log_no_memory() : 0;
}

int diff_main(int argc, char **argv)
{
    struct diff diff = {.output = {.title = "Before and after", .format = FORMAT_TOP}};
    struct cli cli;

    cli_init(&cli, &command, argc, argv);
    if (!parse_options(&diff, &cli)) {
        int error = output_open(&diff.output);

        if (output_close(&diff.output, error ? error : compare(&diff)))
            cli.exit_status = EXIT_FAILURE;
    }
    profile_free(diff.sides[0].profile);
    profile_free(diff.sides[1].profile);
    stacks_free(diff.stacks);
    selection_free(&diff.selection);
    return cli.exit_status;
}
