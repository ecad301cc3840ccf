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

struct time_text {
    char text[DATETIME_TEXT_BYTES];
};

static struct time_text spell(int64_t unix_ns)
{
    struct time_text time;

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

int selection_take_option(struct selection *selection, struct cli *cli, int id)
{
    int mode;

    if (id == OPTION_COMM) {
        selection->comm = cli->value;
        return 0;
    }
    if (id != OPTION_MODE)
        return target_options_take(&selection->targets, cli, id);
    if (cli_choice(cli, sample_mode_names, &mode))
        return -EINVAL;
    selection->mode = mode;
    selection->has_mode = true;
    return 0;
}

void selection_free(struct selection *selection)
{
    target_options_free(&selection->targets);
}

bool selection_has_filter(const struct selection *selection)
{
    return selection->comm || selection->targets.cgroup || selection->targets.pid_count;
}

int selection_check_times(struct cli *cli, const char *from, const char *to)
{
    struct when_context context = {.now_ns = clock_read_ns(CLOCK_REALTIME)};
    int64_t from_ns, to_ns;
    const char *bad;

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

int selection_resolve(const struct selection *selection, struct recording *recording,
                      const char *path, const char *from, const char *to,
                      struct recording_query *query)
{
    const struct recording_info *info = recording_info(recording);
    struct when_context context = {clock_read_ns(CLOCK_REALTIME), info->spans, info->span_count};
    const char *bad;
    uint64_t lost;

    *query = (struct recording_query){
        .mode = selection->mode,
        .pids = selection->targets.pids,
        .pid_count = selection->targets.pid_count,
        .comm = selection->comm,
        .cgroup = selection->targets.cgroup,
    };
    if (when_parse_range(from, to, &context, &query->from_ns, &query->to_ns, &bad))
        return -EINVAL;

    unsigned modes = query->from_ns < query->to_ns ? modes_in_range(info, query) : 0;
    if (modes && !selection->has_mode)
        query->mode = __builtin_ctz(modes);
    if (!(modes & 1U << query->mode))
        return explain_nothing(info, path, query, modes);
    if (query->mode != selection->mode)
        log_status("cpu was not recorded in that time, so this is %s",
                   sample_mode_names[query->mode]);

    explain_gaps(recording, query);
    explain_runs(recording, query);
    repeat_warnings(info, query);

    int error = recording_lost(recording, query, &lost);
    if (!error && lost)
        log_warning("%" PRIu64 " samples were lost in that time", lost);
    return error;
}

void selection_explain_profile(const struct recording_query *query, const struct profile *profile)
{
    if (profile->from_ns < query->from_ns || profile->to_ns > query->to_ns)
        log_status("that time is kept by the minute, so this covers %s to %s",
                   spell(profile->from_ns).text, spell(profile->to_ns).text);
    if (!profile->count)
        log_warning("no %s samples %s", sample_mode_names[query->mode],
                    query->pid_count || query->comm || query->cgroup ? "match" : "in that time");
}
