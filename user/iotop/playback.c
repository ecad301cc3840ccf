#include "iotop/playback.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/clock.h"
#include "core/datetime.h"
#include "core/intern.h"
#include "core/log.h"
#include "core/units.h"
#include "iotop/recorded_targets.h"
#include "recording/schema.h"
#include "recording/usage.h"
#include "recording/when.h"

#define SECOND_NS ((int64_t)NS_PER_SEC)
#define MOST_KILLS_TOLD 10
/* Stepping into a whole recording cuts it into about this many intervals. */
#define FIRST_STEPS 30

struct playback {
    const struct options *options;
    struct recording *recording;
    struct recorded_targets targets;
    struct accounts accounts;
    struct intern *cgroups;                 /* the ledger knows a path by its number here */
    int64_t first_ns, last_ns;              /* of all that was recorded */
    int64_t stretch_from_ns, stretch_to_ns; /* what was asked for */
    int64_t from_ns, to_ns;                 /* the last interval */
    int64_t step_ns;
    uint64_t clock; /* orders what the ledger is told */
};

static void label_row(void *context, enum view_kind kind, struct io_row *row)
{
    struct playback *playback = context;
    uint64_t number = row->key.words[0];

    if (kind == BY_CGROUP)
        row->name = strdup(intern_get(playback->cgroups, (uint32_t)number, NULL));
    else if (kind == BY_DEVICE)
        row->name = strdup(playback->accounts.devices.list[number].name);
    else
        names_label_row(playback->accounts.names, kind, row);
}

static int open_accounts(struct playback *playback)
{
    struct accounts *accounts = &playback->accounts;

    accounts_release(accounts);
    accounts->is_recorded = true;

    int error =
        accounts_open(accounts, playback->options,
                      (struct ledger_options){.on_new_row = label_row, .context = playback});
    if (!error && accounts_need_view(playback->options, BY_DEVICE) &&
        ledger_open_view(accounts->ledger, BY_DEVICE))
        return log_no_memory();
    return error;
}

static int add_process(struct playback *playback, const struct recording_usage_row *row)
{
    const struct recording_process *process = row->process;
    const uint64_t *used = row->counts.of;
    struct ledger_entry entry = {
        .owner = {.seen_ns = playback->clock,
                  .process_start_ns = process->id,
                  .thread_start_ns = process->id,
                  .cgroup_id =
                      intern_string(playback->cgroups, *process->cgroup ? process->cgroup : "?"),
                  .pid = process->pid,
                  .tid = process->pid,
                  .uid = process->uid},
        .cmdline = process->cmdline,
        .counts.of = {[COUNT_DISK_READ_BYTES] = used[USAGE_READ_BYTES],
                      [COUNT_DISK_WRITE_BYTES] = used[USAGE_WRITE_BYTES],
                      [COUNT_CANCELLED_BYTES] = used[USAGE_CANCELLED_BYTES],
                      [COUNT_MAJOR_FAULTS] = used[USAGE_MAJOR_FAULTS],
                      [COUNT_IO_WAIT_NS] = used[USAGE_IO_WAIT_NS]},
        .is_alive = row->last_resident_bytes || !(used[USAGE_EXITS] || row->first_resident_bytes),
        .has_exited = used[USAGE_EXITS],
    };

    if (!entry.owner.cgroup_id)
        return log_no_memory();
    snprintf(entry.owner.process_comm, COMM_BYTES, "%s", process->comm);
    if (!process->pid) {
        ledger_add_unnamed(playback->accounts.ledger, &entry.counts);
        playback->accounts.interval.losses.of[LOSS_EXITS] += used[USAGE_EXITS];
        playback->accounts.total.losses.of[LOSS_EXITS] += used[USAGE_EXITS];
    } else {
        ledger_add_entry(playback->accounts.ledger, &entry);
    }
    return 0;
}

static struct recording_query range_of(int64_t from_ns, int64_t to_ns)
{
    return (struct recording_query){.from_ns = from_ns, .to_ns = to_ns};
}

/* Where samples have been merged, the interval grows to whole minutes. */
static int close_interval(struct playback *playback, int64_t from_ns, int64_t to_ns)
{
    struct accounts *accounts = &playback->accounts;
    struct recording_query range = range_of(from_ns, to_ns);
    struct recording_usage usage;
    int error = recording_usage(playback->recording, &range, &usage);

    if (error)
        return error;
    playback->from_ns = earlier(from_ns, usage.from_ns);
    playback->to_ns = later(to_ns, usage.to_ns);
    range = range_of(usage.from_ns, usage.to_ns);
    accounts->interval = (struct period){
        .duration_ns = recording_usage_covered_ns(playback->recording, &range),
        .start_unix_ns = usage.from_ns,
        .end_unix_ns = usage.to_ns,
    };
    if (!accounts->total.duration_ns)
        accounts->total.start_unix_ns = usage.from_ns;
    accounts->total.duration_ns += accounts->interval.duration_ns;
    accounts->total.end_unix_ns = usage.to_ns;
    playback->clock++;
    for (size_t i = 0; !error && i < usage.count; i++)
        if (recorded_targets_match(&playback->targets, usage.rows[i].process))
            error = add_process(playback, &usage.rows[i]);
    free(usage.rows);
    if (!error)
        error = recording_devices(playback->recording, &range, &accounts->devices);
    if (error)
        return error;
    for (size_t i = 0; i < accounts->devices.count; i++)
        ledger_add_device(accounts->ledger, (uint32_t)i, &accounts->devices.list[i].interval);
    ledger_close_interval(accounts->ledger, playback->clock, accounts->interval.duration_ns);
    return ledger_error(accounts->ledger) ? log_no_memory() : 1;
}

/* The first recorded moment from `at_ns` on, or INT64_MAX. */
static int64_t recorded_from(const struct playback *playback, int64_t at_ns)
{
    const struct recording_info *info = recording_info(playback->recording);
    int64_t found_ns = INT64_MAX;

    for (size_t i = 0; i < info->span_count; i++)
        if (info->spans[i].has_usage && info->spans[i].to_ns > at_ns)
            found_ns = earlier(found_ns, later(at_ns, info->spans[i].from_ns));
    return found_ns;
}

/* The end of the last recorded moment before `at_ns`, or INT64_MIN. */
static int64_t recorded_to(const struct playback *playback, int64_t at_ns)
{
    const struct recording_info *info = recording_info(playback->recording);
    int64_t found_ns = INT64_MIN;

    for (size_t i = 0; i < info->span_count; i++)
        if (info->spans[i].has_usage && info->spans[i].from_ns < at_ns)
            found_ns = later(found_ns, earlier(at_ns, info->spans[i].to_ns));
    return found_ns;
}

/* The start of the first step from `at_ns` on that holds something, or INT64_MAX. */
static int64_t step_after(const struct playback *playback, int64_t at_ns)
{
    int64_t found_ns = recorded_from(playback, at_ns);

    return found_ns == INT64_MAX ? found_ns
                                 : at_ns + round_down(found_ns - at_ns, playback->step_ns);
}

int playback_next(struct playback *playback)
{
    int64_t from_ns = step_after(playback, playback->to_ns);

    if (recorded_from(playback, playback->to_ns) >= playback->stretch_to_ns)
        return 0;
    return close_interval(playback, from_ns,
                          from_ns + earlier(playback->step_ns, playback->stretch_to_ns - from_ns));
}

static int show(struct playback *playback, int64_t from_ns, int64_t to_ns)
{
    int error = open_accounts(playback);

    return error ? error : close_interval(playback, from_ns, to_ns);
}

/* The round length next above `length_ns`, or next below it; or 0. */
static int64_t next_length_ns(int64_t length_ns, bool is_longer)
{
    static const int64_t seconds[] = {1,   2,    5,    10,    30,    60,    120,   300,
                                      600, 1800, 3600, 10800, 21600, 43200, 86400, 604800};
    int64_t found_ns = 0;

    for (size_t i = 0; i < ARRAY_LEN(seconds); i++) {
        if (is_longer && seconds[i] * SECOND_NS > length_ns)
            return seconds[i] * SECOND_NS;
        if (!is_longer && seconds[i] * SECOND_NS < length_ns)
            found_ns = seconds[i] * SECOND_NS;
    }
    return found_ns;
}

static bool shows_everything(const struct playback *playback)
{
    return playback->from_ns <= playback->first_ns && playback->to_ns >= playback->last_ns;
}

static int step(struct playback *playback, bool is_later)
{
    int64_t from_ns = playback->from_ns, to_ns = playback->to_ns;

    if (shows_everything(playback)) {
        playback->step_ns =
            next_length_ns((to_ns - from_ns) / FIRST_STEPS, true) ?: playback->step_ns;
        to_ns = round_down(playback->first_ns, playback->step_ns);
        from_ns = round_up(playback->last_ns, playback->step_ns);
    }
    if (is_later) {
        from_ns = step_after(playback, to_ns);
        return from_ns == INT64_MAX ? 0 : show(playback, from_ns, from_ns + playback->step_ns);
    }
    to_ns = recorded_to(playback, from_ns);
    if (to_ns == INT64_MIN)
        return 0;
    to_ns = from_ns - round_down(from_ns - to_ns, playback->step_ns);
    return show(playback, to_ns - playback->step_ns, to_ns);
}

static int resize(struct playback *playback, bool is_longer)
{
    int64_t length_ns = next_length_ns(playback->step_ns, is_longer);

    if (!length_ns || (is_longer && shows_everything(playback)))
        return 0;
    playback->step_ns = length_ns;

    /* What is shown may have been dropped from the file since. */
    int64_t from_ns =
        round_down(earlier(recorded_from(playback, playback->from_ns), playback->to_ns), length_ns);
    return show(playback, from_ns, from_ns + length_ns);
}

static int go(struct playback *playback, enum playback_move move)
{
    if (move == PLAYBACK_LATER || move == PLAYBACK_EARLIER)
        return step(playback, move == PLAYBACK_LATER);
    if (move != PLAYBACK_WHOLE)
        return resize(playback, move == PLAYBACK_LONGER);
    playback->step_ns = playback->stretch_to_ns - playback->stretch_from_ns;
    return show(playback, playback->stretch_from_ns, playback->stretch_to_ns);
}

int playback_move(struct playback *playback, enum playback_move move)
{
    int error = recording_refresh(playback->recording);
    int outcome = error ? error : go(playback, move);

    playback_rest(playback);
    return outcome;
}

void playback_rest(struct playback *playback)
{
    recording_release(playback->recording);
}

struct date_text {
    char text[DATETIME_TEXT_BYTES];
};

static struct date_text time_text_of(int64_t unix_ns)
{
    struct date_text time;

    *put_date_time(time.text, &(struct datetime){0}, unix_ns, 0) = '\0';
    return time;
}

/* What the rows will not show. */
static void tell_of_stretch(const struct playback *playback)
{
    const struct recording_info *info = recording_info(playback->recording);
    int64_t from_ns = recorded_from(playback, playback->stretch_from_ns);
    int64_t to_ns = recorded_to(playback, playback->stretch_to_ns);
    struct recording_query range = range_of(from_ns, to_ns);
    uint64_t gap_ns =
        (uint64_t)(to_ns - from_ns) - recording_usage_covered_ns(playback->recording, &range);
    char text[UNITS_TEXT_BYTES];
    size_t kill_count = 0;

    format_duration(text, gap_ns);
    if (gap_ns >= NS_PER_SEC)
        log_warning("%s of this stretch was not recorded; rates are over the rest", text);
    for (size_t i = 0; i < info->kill_count; i++) {
        const struct recording_kill *kill = &info->kills[i];

        if (kill->unix_ns < from_ns || kill->unix_ns >= to_ns || kill_count++ >= MOST_KILLS_TOLD)
            continue;
        format_size(text, kill->resident_bytes);
        log_status("at %s the kernel killed %s (PID %u, %s) for lack of memory",
                   time_text_of(kill->unix_ns).text, kill->process->comm, kill->process->pid, text);
    }
    if (kill_count > MOST_KILLS_TOLD)
        log_status("and %zu more", kill_count - MOST_KILLS_TOLD);
}

/* Else a misspelt name would pass for a process that did no I/O. */
static int check_choice(struct playback *playback)
{
    const struct options *options = playback->options;
    struct recording_query range = range_of(playback->stretch_from_ns, playback->stretch_to_ns);
    struct recording_usage usage;
    bool is_found = false;

    if (!target_options_name_any(&options->targets) && !options->uid_count)
        return 0;

    int error = recording_usage(playback->recording, &range, &usage);
    for (size_t i = 0; !is_found && i < usage.count; i++)
        is_found = ledger_counts_user(playback->accounts.ledger, usage.rows[i].process->uid) &&
                   recorded_targets_match(&playback->targets, usage.rows[i].process);
    free(usage.rows);
    if (!error && !is_found)
        recorded_targets_warn(&playback->targets);
    return error;
}

static int find_stretch(struct playback *playback)
{
    const struct options *options = playback->options;
    const struct recording_info *info = recording_info(playback->recording);
    struct when_context context = {clock_read_ns(CLOCK_REALTIME), info->spans, info->span_count};
    int64_t from_ns, to_ns;
    const char *bad;

    if (when_parse_range(options->from, options->to, &context, &from_ns, &to_ns, &bad)) {
        log_error("'%s' is not a time such as " WHEN_EXAMPLES, bad);
        return -EINVAL;
    }
    if (!info->has_usage) {
        log_error("%s holds no I/O; only 'stacksample record' of this release keeps it",
                  options->recording);
        return -ENODATA;
    }
    playback->first_ns = recorded_from(playback, 0);
    playback->last_ns = recorded_to(playback, INT64_MAX);
    if (from_ns >= to_ns || recorded_from(playback, from_ns) >= to_ns) {
        log_error("no I/O was recorded in that stretch; %s has %s to %s", options->recording,
                  time_text_of(playback->first_ns).text, time_text_of(playback->last_ns).text);
        return -ENODATA;
    }
    /* A second's counters lie at its middle. */
    playback->stretch_from_ns = round_down(later(from_ns, playback->first_ns), SECOND_NS);
    playback->stretch_to_ns = round_up(earlier(to_ns, playback->last_ns), SECOND_NS);
    playback->to_ns = playback->stretch_from_ns;
    playback->step_ns = options->interval_ns
                            ? (int64_t)min_u64(options->interval_ns, LAST_TIME_NS / 16)
                            : playback->stretch_to_ns - playback->stretch_from_ns;
    return 0;
}

struct playback *playback_new(const struct options *options)
{
    struct playback *playback = calloc(1, sizeof(*playback));

    if (!playback || !(playback->cgroups = intern_new())) {
        log_no_memory();
        free(playback);
        return NULL;
    }
    playback->options = options;
    recorded_targets_init(&playback->targets, &options->targets);
    playback->recording = recording_open(options->recording);
    if (!playback->recording || find_stretch(playback) || open_accounts(playback) ||
        check_choice(playback)) {
        playback_free(playback);
        return NULL;
    }
    tell_of_stretch(playback);
    return playback;
}

void playback_free(struct playback *playback)
{
    if (!playback)
        return;
    accounts_release(&playback->accounts);
    recording_close(playback->recording);
    intern_free(playback->cgroups);
    free(playback);
}

struct accounts *playback_accounts(struct playback *playback)
{
    return &playback->accounts;
}
