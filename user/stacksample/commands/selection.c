#include "stacksample/commands/selection.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/clock.h"
#include "core/datetime.h"
#include "core/log.h"
#include "core/units.h"
#include "recording/when.h"

#define MAX_WARNINGS_SHOWN 10

struct spelled_time {
    char text[DATETIME_TEXT_BYTES];
};

static struct spelled_time spell(int64_t unix_ns)
{
    struct spelled_time time;

    *put_date_time(time.text, &(struct datetime){0}, unix_ns, 0) = '\0';
    return time;
}

static void spell_length(char *text, uint64_t length_ns)
{
    double minutes = (double)length_ns / (60.0 * NS_PER_SEC);

    if (minutes < 2)
        format_duration(text, length_ns);
    else
        snprintf(text, UNITS_TEXT_BYTES, "%.1f %s", minutes < 120 ? minutes : minutes / 60,
                 minutes < 120 ? "min" : "h");
}

int selection_take_option(struct profile_selection *selection, struct cli *cli, int id)
{
    if (id == OPTION_COMM) {
        selection->comm = cli->value;
        return 0;
    }
    return source_has_option(id) ? source_take_option(&selection->source, cli, id)
                                 : target_options_take(&selection->targets, cli, id);
}

void selection_free(struct profile_selection *selection)
{
    target_options_free(&selection->targets);
}

bool selection_has_filter(const struct profile_selection *selection)
{
    return selection->comm || selection->targets.cgroup || selection->targets.pid_count;
}

bool selection_can_filter(const struct profile_selection *selection,
                          const struct profile_source *source)
{
    return (!selection->comm || source->has_threads) &&
           (!selection->targets.pid_count || source->has_pids) &&
           (!selection->targets.cgroup || source->recording);
}

int selection_refuse_filters(struct cli *cli)
{
    return cli_usage_error(cli, "--cgroup applies only to recordings, and -p and --comm to those "
                                "and to files that give each stack's PID or thread");
}

/* An empty text leaves `time_ns` as it is. */
static bool parse_elapsed(const char *text, int64_t *time_ns)
{
    uint64_t elapsed_ns;

    if (!text || !*text)
        return true;
    if (parse_duration(text, &elapsed_ns) || elapsed_ns > INT64_MAX / 4)
        return false;
    *time_ns = (int64_t)elapsed_ns;
    return true;
}

int selection_check_times(struct cli *cli, const char *path, const char *from, const char *to)
{
    struct when_context context = {.now_ns = clock_read_ns(CLOCK_REALTIME)};
    int64_t from_ns, to_ns;
    const char *bad;

    if (parse_elapsed(from, &from_ns) && parse_elapsed(to, &to_ns) && !recording_is_database(path))
        return 0;
    if (when_parse_range(from, to, &context, &from_ns, &to_ns, &bad))
        return cli_usage_error(cli, "'%s' is not a time such as " WHEN_EXAMPLES, bad);
    return 0;
}

static bool overlaps(const struct recording_span *span, const struct recording_query *query)
{
    return span->from_ns < query->to_ns && span->to_ns > query->from_ns;
}

static unsigned modes_in_range(const struct recording_info *info,
                               const struct recording_query *query)
{
    unsigned modes = 0;

    for (size_t i = 0; i < info->span_count; i++)
        if (overlaps(&info->spans[i], query))
            modes |= info->spans[i].modes;
    return modes;
}

static int explain_nothing(const struct recording_info *info, const char *path,
                           const struct recording_query *query, unsigned modes)
{
    if (!info->span_count)
        log_error("%s holds nothing yet; let the recorder run for a few seconds", path);
    else if (query->from_ns >= query->to_ns)
        log_error("the range ends at %s, which is not after its start at %s",
                  spell(query->to_ns).text, spell(query->from_ns).text);
    else if (modes)
        log_error("%s did not record %s in that time; try --mode %s", path,
                  sample_mode_names[query->mode], sample_mode_names[__builtin_ctz(modes)]);
    else
        log_error("nothing was recorded in that time; %s runs from %s to %s%s", path,
                  spell(info->from_ns).text, spell(info->to_ns).text,
                  info->span_count > 1 ? ", with gaps" : "");
    return -ENODATA;
}

static void explain_gaps(const struct recording *recording, const struct recording_query *query)
{
    const struct recording_info *info = recording_info(recording);
    int64_t from_ns = query->from_ns == INT64_MIN ? info->from_ns : query->from_ns;
    int64_t to_ns = query->to_ns == INT64_MAX ? info->to_ns : query->to_ns;
    uint64_t length_ns = (uint64_t)(to_ns - from_ns);
    uint64_t covered_ns = recording_covered_ns(recording, query);
    char covered[UNITS_TEXT_BYTES], length[UNITS_TEXT_BYTES];

    if (length_ns - covered_ns < NS_PER_SEC / 10)
        return;
    spell_length(covered, covered_ns);
    spell_length(length, length_ns);
    log_status("%s was recorded for %s of the %s from %s to %s; the rest is unknown, not idle",
               sample_mode_names[query->mode], covered, length, spell(from_ns).text,
               spell(to_ns).text);
}

static void explain_runs(const struct recording *recording, const struct recording_query *query)
{
    const struct recording_info *info = recording_info(recording);
    unsigned kinds = 0;
    bool is_mixed;
    unsigned hertz = recording_hertz(recording, query, &is_mixed);

    if (is_mixed)
        log_warning("runs at different rates were weighted by time, and are given as at %u Hz",
                    hertz);
    for (const struct recording_span *at = info->spans; at < info->spans + info->span_count; at++)
        if (overlaps(at, query) && at->modes & 1U << query->mode)
            kinds |= 1U << (at->user_only + 2 * at->kernel_only);
    if (kinds & (kinds - 1))
        log_warning("some of these runs had -U or -K and others not, so their stacks differ");
}

/* A warning is given once and holds from then on, so those from before the range count too. */
static void repeat_warnings(const struct recording_info *info, const struct recording_query *query)
{
    size_t shown = 0;

    for (size_t i = info->warning_count; i-- && shown < MAX_WARNINGS_SHOWN;) {
        const struct recording_warning *warning = &info->warnings[i];
        bool is_repeat = false, applies = false;

        for (size_t j = i + 1; j < info->warning_count; j++)
            is_repeat |= !strcmp(info->warnings[j].text, warning->text) &&
                         info->warnings[j].run == warning->run;
        for (size_t j = 0; j < info->span_count; j++)
            applies |= info->spans[j].run == warning->run && overlaps(&info->spans[j], query);
        if (applies && !is_repeat) {
            log_warning("at %s: %s", spell(warning->unix_ns).text, warning->text);
            shown++;
        }
    }
}

static void tell_of_kills(const struct recording_info *info, const struct recording_query *query)
{
    size_t shown = 0;

    for (size_t i = 0; i < info->kill_count; i++) {
        const struct recording_kill *kill = &info->kills[i];
        char size[UNITS_TEXT_BYTES];

        if (kill->unix_ns < query->from_ns || kill->unix_ns >= query->to_ns ||
            ++shown > MAX_WARNINGS_SHOWN)
            continue;
        format_size(size, kill->resident_bytes);
        log_status("at %s: out of memory; the kernel killed %s (%u), which held %s",
                   spell(kill->unix_ns).text, kill->process->comm, kill->process->pid, size);
    }
    if (shown > MAX_WARNINGS_SHOWN)
        log_status("and %zu more were killed", shown - MAX_WARNINGS_SHOWN);
}

static int resolve_recording(struct profile_source *source, const char *from, const char *to,
                             struct recording_query *query)
{
    const struct recording_info *info = source_info(source);
    struct when_context context = {clock_read_ns(CLOCK_REALTIME), info->spans, info->span_count};
    const char *bad;

    if (when_parse_range(from, to, &context, &query->from_ns, &query->to_ns, &bad))
        return -EINVAL;

    unsigned modes = query->from_ns < query->to_ns ? modes_in_range(info, query) : 0;
    if (modes && !source->options.has_mode)
        query->mode = __builtin_ctz(modes);
    if (!(modes & 1U << query->mode))
        return explain_nothing(info, source->name, query, modes);
    if (query->mode != source->options.mode)
        log_status("cpu was not recorded in that time, so this is %s",
                   sample_mode_names[query->mode]);

    explain_gaps(source->recording, query);
    explain_runs(source->recording, query);
    repeat_warnings(info, query);
    tell_of_kills(info, query);
    return 0;
}

/* Its times are durations from its start, or dates if it has them. */
static int resolve_import(struct profile_source *source, const char *from, const char *to,
                          struct recording_query *query)
{
    const struct recording_info *info = source_info(source);
    struct when_context context = {clock_read_ns(CLOCK_REALTIME), info->spans, info->span_count};
    int64_t from_ns = 0, to_ns = info->to_ns - info->from_ns;
    char length[UNITS_TEXT_BYTES];
    const char *bad;

    query->mode = __builtin_ctz(info->modes);
    if (source->options.has_mode && source->options.mode != query->mode) {
        log_error("%s holds %s, not %s", source->name, sample_mode_names[query->mode],
                  sample_mode_names[source->options.mode]);
        return -ENODATA;
    }
    if (!(from && *from) && !(to && *to))
        return 0;
    if (!source->has_times) {
        log_error("%s does not say when each sample was taken, so it has no ranges", source->name);
        return -ENODATA;
    }
    spell_length(length, (uint64_t)to_ns);
    if (parse_elapsed(from, &from_ns) && parse_elapsed(to, &to_ns)) {
        query->from_ns = info->from_ns + from_ns;
        query->to_ns = info->from_ns + to_ns;
    } else if (!source->has_dates ||
               when_parse_range(from, to, &context, &query->from_ns, &query->to_ns, &bad)) {
        log_error("%s has no dates; give the time since its first sample, such as 2.5s",
                  source->name);
        return -EINVAL;
    }
    if (query->from_ns < query->to_ns && overlaps(info->spans, query))
        return 0;
    log_error("nothing was recorded in that time; %s lasts %s", source->name, length);
    return -ENODATA;
}

int selection_resolve(const struct profile_selection *selection, struct profile_source *source,
                      const char *from, const char *to, struct recording_query *query)
{
    uint64_t lost = 0;

    *query = RECORDING_EVERYTHING;
    query->mode = source->options.mode;
    if (selection_can_filter(selection, source)) {
        query->pids = selection->targets.pids;
        query->pid_count = selection->targets.pid_count;
        query->comm = selection->comm;
        query->cgroup = selection->targets.cgroup;
    } else {
        log_warning("%s lacks what the filters look at, so all of it is used", source->name);
    }

    int error = source->recording ? resolve_recording(source, from, to, query)
                                  : resolve_import(source, from, to, query);
    if (!error)
        error = source_lost(source, query, &lost);
    if (!error && lost)
        log_warning("%" PRIu64 " samples were lost in %s", lost,
                    source->recording ? "that time" : source->name);
    return error;
}

void selection_explain_profile(const struct profile_source *source,
                               const struct recording_query *query, const struct profile *profile)
{
    if (source->recording && (profile->from_ns < query->from_ns || profile->to_ns > query->to_ns))
        log_status("that time is kept by the minute, so this covers %s to %s",
                   spell(profile->from_ns).text, spell(profile->to_ns).text);
    if (rewriter_lacks_lines(source->rewriter))
        log_warning("%s has no line numbers%s", source->name,
                    source->recording ? " in that time; `stacksample record --lines` keeps them"
                                      : "");
    if (!profile->count)
        log_warning("no %s samples %s", sample_mode_names[query->mode],
                    query->pid_count || query->comm || query->cgroup ? "match" : "in that time");
}
