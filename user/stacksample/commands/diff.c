#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/array.h"
#include "core/log.h"
#include "stacksample/commands/output.h"
#include "stacksample/commands/selection.h"
#include "export/folded.h"
#include "export/top.h"
#include "export/svg.h"

enum {
    OPTION_COMPARE = FIRST_OWN_OPTION,
};

/* In the order of enum profile_basis. */
static const char *const basis_names[] = {"share", "rate", "amount", NULL};

static const struct cli_option options[] = {
    {OPTION_COMPARE, "compare", "WHAT", "share of the total, rate per second, or amount"},
    SELECTION_CLI_OPTIONS,
    OUTPUT_CLI_OPTIONS("top (default) or svg"),
    {0},
};

static const struct cli_command command = {
    .name = "stacksample diff",
    .usage = "stacksample diff BEFORE AFTER [OPTIONS]",
    .summary =
        "Compares each function in two profiles. Each is a recording, a folded, pprof or `perf\n"
        "script` file, - for standard input, or FILE@FROM..TO. The table compares shares of time;\n"
        "the graph compares time per second if both have a duration. Bytes compare as bytes.",
    .options = options,
    .examples = "stacksample diff old.folded new.folded\n"
                "stacksample diff stacks.db@02:00..03:00 stacks.db@03:10..03:25 -o change.svg\n"
                "stacksample diff stacks.db@yesterday..yesterday stacks.db@-1h.. --comm postgres",
};

struct side {
    char *path;
    const char *from, *to;
    struct profile_source *source;
    struct profile *profile;
};

struct diff {
    struct side sides[2];
    struct profile_selection selection;
    struct output output;
    struct stacks *stacks;
    int basis;
    bool has_basis;
};

/* Spells stacks as a folded file would, so that all kinds of file compare. */
struct respelling {
    const struct stacks *from;
    struct stacks *to;
    bool keeps_threads; /* otherwise a thread's name becomes the first frame */
    struct out name;
    uint32_t *frames, *path;
    size_t frame_capacity, path_capacity;
};

static int parse_side(struct side *side, char *word, struct cli *cli)
{
    side->path = word;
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
        *side = (struct side){.path = word, .from = at + 1, .to = dots + 2};
        return selection_check_times(cli, word, side->from, side->to);
    }
    return 0;
}

static int parse_options(struct diff *diff, struct cli *cli)
{
    int id;

    while ((id = cli_next(cli)) >= 0) {
        diff->has_basis |= id == OPTION_COMPARE;
        if (id == OPTION_COMPARE    ? cli_choice(cli, basis_names, &diff->basis)
            : output_has_option(id) ? output_take_option(&diff->output, cli, id)
                                    : selection_take_option(&diff->selection, cli, id))
            return -EINVAL;
    }
    if (id == CLI_EXIT || output_finish_options(&diff->output, cli))
        return -EINVAL;
    if (cli->operand_count != 2 || cli->command)
        return cli_usage_error(cli, "name two profiles, BEFORE and AFTER");
    if (diff->output.format != FORMAT_TOP && diff->output.format != FORMAT_SVG)
        return cli_usage_error(cli, "a difference is written as top or svg");
    if (parse_side(&diff->sides[0], cli->operands[0], cli) ||
        parse_side(&diff->sides[1], cli->operands[1], cli))
        return -EINVAL;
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

static int respell_entry(struct respelling *respelling, const struct profile_entry *entry,
                         struct profile *copy)
{
    size_t depth, count = 0;
    const uint32_t *frames = stacks_stack(respelling->from, entry->stack, &depth);
    uint32_t thread_name = 0;

    if (ARRAY_RESERVE(respelling->path, respelling->path_capacity, depth + 1))
        return -ENOMEM;
    if (entry->thread_name || !depth) {
        respelling->name.size_bytes = 0;
        folded_put_thread(&respelling->name, stacks_name(respelling->from, entry->thread_name),
                          !depth);

        const char *name = out_string(&respelling->name);
        if (respelling->keeps_threads ? !(thread_name = stacks_add_name(respelling->to, name))
                                      : !(respelling->path[count++] = stacks_add_frame(
                                              respelling->to, name, NULL, FRAME_USER)))
            return -ENOMEM;
    }
    for (size_t i = 0; i < depth; i++)
        if (!(respelling->path[count++] = respell_frame(respelling, frames[i])))
            return -ENOMEM;

    uint32_t stack = stacks_add_stack(respelling->to, respelling->path, count);
    return stack ? profile_add(copy, thread_name, stack, entry->value) : -ENOMEM;
}

static int respell_side(struct diff *diff, struct side *side)
{
    const struct profile_source *before = diff->sides[0].source, *after = diff->sides[1].source;
    struct profile *stored = side->profile;
    struct respelling respelling = {stored->stacks, diff->stacks,
                                    diff->output.format == FORMAT_SVG && before->has_threads &&
                                        after->has_threads,
                                    .name = OUT_MEMORY};

    side->profile = profile_new_like(stored, diff->stacks);

    int error = side->profile ? 0 : -ENOMEM;
    for (size_t i = 0; !error && i < stored->count; i++)
        error = respell_entry(&respelling, &stored->entries[i], side->profile);
    out_free(&respelling.name);
    free(respelling.frames);
    free(respelling.path);
    profile_free(stored);
    return error ? log_no_memory() : 0;
}

static int open_side(struct diff *diff, struct side *side)
{
    struct source_options wanted = diff->selection.source;

    wanted.stacks = diff->stacks;
    wanted.needs_times = side->from != NULL;
    if (!output_check_input(&diff->output, side->path))
        side->source = source_open(side->path, &wanted);
    return side->source ? 0 : -EIO;
}

static int read_side(struct diff *diff, struct side *side, const struct profile *other)
{
    struct profile_source *source = side->source;
    struct recording_query query;

    /* Of a recording's modes, the one that the other side has. */
    if (other && other->unit != PROFILE_COUNTS && source->recording) {
        source->options.mode = other->mode;
        source->options.has_mode = true;
    }

    int error = selection_resolve(&diff->selection, source, side->from, side->to, &query);
    if (!error)
        error = source_profile(source, &query, &side->profile);
    if (error)
        return error;
    source_release(source);
    selection_explain_profile(source, &query, side->profile);
    if (side->profile->total > 0)
        return source->is_folded ? 0 : respell_side(diff, side);
    log_error("there are no samples to compare in %s", source->name);
    return -ENODATA;
}

static enum profile_basis usual_basis(const struct diff *diff)
{
    const struct profile *before = diff->sides[0].profile, *after = diff->sides[1].profile;
    bool is_bytes = before->unit == PROFILE_BYTES;

    /* Memory that is held is a level, and has no rate. */
    if ((is_bytes ? before->mode != MODE_MEMORY : diff->output.format == FORMAT_SVG) &&
        profile_can_compare(before, after, PROFILE_BY_RATE))
        return PROFILE_BY_RATE;
    return is_bytes && after->unit == PROFILE_BYTES ? PROFILE_BY_AMOUNT : PROFILE_BY_SHARE;
}

/* Shares hide a change in the total, which may be all that happened. */
static void tell_of_total(const struct profile *before, const struct profile *after)
{
    double then = before->total * profile_scale(before, PROFILE_BY_RATE);
    double now = after->total * profile_scale(after, PROFILE_BY_RATE);
    char first[PROFILE_TEXT_BYTES], second[PROFILE_TEXT_BYTES];

    if (fmax(then, now) > 1.25 * fmin(then, now))
        log_status("these are shares, and the total went from %s to %s%s; --compare rate shows "
                   "which functions did that",
                   profile_format_scaled(first, before, PROFILE_BY_RATE, then),
                   profile_format_scaled(second, after, PROFILE_BY_RATE, now),
                   profile_is_percentage(after, PROFILE_BY_RATE) ? " of one thread's time" : "");
}

static int choose_basis(struct diff *diff)
{
    const struct profile *before = diff->sides[0].profile, *after = diff->sides[1].profile;

    if (!diff->has_basis)
        diff->basis = usual_basis(diff);
    if (!profile_can_compare(before, after, diff->basis)) {
        if (profile_can_compare(before, after, PROFILE_BY_AMOUNT))
            log_error("%s does not say how long it took, so it has no rate; try --compare amount",
                      diff->sides[before->recorded_ns != 0].source->name);
        else
            log_error("one side is in %s and the other in %s, so only their shares compare",
                      profile_unit_name(before), profile_unit_name(after));
        return -ENODATA;
    }
    if (before->unit != PROFILE_COUNTS && after->unit != PROFILE_COUNTS &&
        before->mode != after->mode)
        log_warning("one side is of %s and the other of %s", sample_mode_names[before->mode],
                    sample_mode_names[after->mode]);
    else if (!diff->has_basis && diff->basis == PROFILE_BY_SHARE &&
             profile_can_compare(before, after, PROFILE_BY_RATE))
        tell_of_total(before, after);
    return 0;
}

static int compare(struct diff *diff, struct cli *cli)
{
    struct side *sides = diff->sides;

    diff->stacks = stacks_new();
    if (!diff->stacks)
        return log_no_memory();
    if (open_side(diff, &sides[0]) || open_side(diff, &sides[1]))
        return -EIO;
    if (!selection_can_filter(&diff->selection, sides[0].source) &&
        !selection_can_filter(&diff->selection, sides[1].source))
        return selection_refuse_filters(cli);

    /* One side may have lines and the other none. Folded names are taken as they are written. */
    if (!sides[0].source->is_folded || !sides[1].source->is_folded) {
        rewriter_prefer_no_lines(sides[0].source->rewriter);
        rewriter_prefer_no_lines(sides[1].source->rewriter);
    }

    /* Another tool's file has only one mode, so it goes first. */
    bool first = sides[0].source->recording && !sides[1].source->recording;
    if (read_side(diff, &sides[first], NULL) ||
        read_side(diff, &sides[!first], sides[first].profile) || choose_basis(diff))
        return -EIO;

    struct out *out = output_begin(&diff->output);
    int error = diff->output.format == FORMAT_SVG
                    ? svg_write_diff(out, sides[0].profile, sides[1].profile, diff->basis,
                                     diff->output.title)
                    : top_write_diff(out, sides[0].profile, sides[1].profile, diff->basis);
    return error ? log_no_memory() : 0;
}

int diff_main(int argc, char **argv)
{
    struct diff diff = {.output = {.title = "Before and after", .format = FORMAT_TOP}};
    struct cli cli;

    cli_init(&cli, &command, argc, argv);
    if (!parse_options(&diff, &cli)) {
        int error = output_open(&diff.output);

        if (output_close(&diff.output, error ? error : compare(&diff, &cli)) && !cli.exit_status)
            cli.exit_status = EXIT_FAILURE;
    }
    for (size_t i = 0; i < ARRAY_LEN(diff.sides); i++) {
        profile_free(diff.sides[i].profile);
        source_close(diff.sides[i].source);
    }
    stacks_free(diff.stacks);
    selection_free(&diff.selection);
    return cli.exit_status;
}
