#include "iotop/replay.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/cgroup.h"
#include "core/clock.h"
#include "core/datetime.h"
#include "core/intern.h"
#include "core/log.h"
#include "core/units.h"
#include "recording/schema.h"
#include "recording/usage.h"
#include "recording/when.h"

#define SECOND_NS ((int64_t)NS_PER_SEC)
#define CGROUP_MOUNT "/sys/fs/cgroup"
#define MOST_KILLS_TOLD 10
/* Stepping into a whole recording cuts it into about this many intervals. */
#define FIRST_STEPS 30

struct replay {
    const struct options *options;
    struct recording *recording;
    struct accounts accounts;
    struct intern *cgroups;                 /* the ledger knows a path by its number here */
    int64_t first_ns, last_ns;              /* of all that was recorded */
    int64_t stretch_from_ns, stretch_to_ns; /* what was asked for */
    int64_t from_ns, to_ns;                 /* the last interval */
    int64_t step_ns;
    uint64_t clock; /* orders what the ledger is told */
};

static void label_row(void *context, enum view_kind kind, struct row *row)
{
    struct replay *replay = context;
    uint64_t number = row->key.words[0];

    if (kind == BY_CGROUP)
        row->name = strdup(intern_get(replay->cgroups, (uint32_t)number, NULL));
    else if (kind == BY_DEVICE)
        row->name = strdup(replay->accounts.devices.list[number].name);
    else
        names_label_row(replay->accounts.names, kind, row);
}

static int open_accounts(struct replay *replay)
{
    struct accounts *accounts = &replay->accounts;

    accounts_release(accounts);
    accounts->is_recorded = true;

    int error = accounts_open(accounts, replay->options,
                              (struct ledger_options){.on_new_row = label_row, .context = replay});
    if (!error && accounts_need_view(replay->options, BY_DEVICE) &&
        ledger_open_view(accounts->ledger, BY_DEVICE))
        return log_no_memory();
    return error;
}

static bool is_below(const char *path, const char *top)
{
    if (!strncmp(top, CGROUP_MOUNT, strlen(CGROUP_MOUNT)))
        top += strlen(CGROUP_MOUNT);
    top += strspn(top, "/");
    path += strspn(path, "/");

    size_t length = strlen(top);
    while (length && top[length - 1] == '/')
        length--;
    return !length || (!strncmp(path, top, length) && strchr("/", path[length]));
}

/* Whether one name in the path is that of the unit, or holds the container's ID. */
static bool is_within(const char *path, const struct target_options *targets)
{
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");

        const char *id = targets->container ? cgroup_container_id(path, length) : NULL;
        size_t unit_length = targets->unit ? strlen(targets->unit) : 0;
        if (id && !strncmp(id, targets->container, strlen(targets->container)))
            return true;
        if (unit_length && !strncmp(path, targets->unit, unit_length) &&
            (length == unit_length ||
             (length == unit_length + strlen(".service") &&
              !strncmp(path + unit_length, ".service", length - unit_length))))
            return true;
    }
    return false;
}

static bool is_target(const struct target_options *targets, const struct recording_process *process)
{
    if (targets->name)
        return !fnmatch(targets->name, process->comm, 0);
    if (targets->cgroup)
        return is_below(process->cgroup, targets->cgroup);
    if (targets->unit || targets->container)
        return is_within(process->cgroup, targets);
    return !targets->pid_count ||
           pid_is_listed(targets->pids, targets->pid_count, (pid_t)process->pid);
}

static int add_process(struct replay *replay, const struct recording_usage_row *row)
{
    const struct recording_process *process = row->process;
    const uint64_t *used = row->counts.of;
    struct ledger_entry entry = {
        .owner = {.seen_ns = replay->clock,
                  .process_start_ns = process->id,
                  .thread_start_ns = process->id,
                  .cgroup_id =
                      intern_string(replay->cgroups, *process->cgroup ? process->cgroup : "?"),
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
        ledger_add_unnamed(replay->accounts.ledger, &entry.counts);
        replay->accounts.interval.losses.of[LOSS_EXITS] += used[USAGE_EXITS];
        replay->accounts.total.losses.of[LOSS_EXITS] += used[USAGE_EXITS];
    } else {
        ledger_add_entry(replay->accounts.ledger, &entry);
    }
    return 0;
}

static struct recording_query range_of(int64_t from_ns, int64_t to_ns)
{
    return (struct recording_query){.from_ns = from_ns, .to_ns = to_ns};
}

/* Where samples have been merged, the interval grows to whole minutes. */
static int close_interval(struct replay *replay, int64_t from_ns, int64_t to_ns)
{
    struct accounts *accounts = &replay->accounts;
    struct recording_query range = range_of(from_ns, to_ns);
    struct recording_usage usage;
    int error = recording_usage(replay->recording, &range, &usage);

    if (error)
        return error;
    replay->from_ns = earlier(from_ns, usage.from_ns);
    replay->to_ns = later(to_ns, usage.to_ns);
    range = range_of(usage.from_ns, usage.to_ns);
    accounts->interval = (struct period){
        .duration_ns = recording_usage_covered_ns(replay->recording, &range),
        .start_unix_ns = usage.from_ns,
        .end_unix_ns = usage.to_ns,
    };
    if (!accounts->total.duration_ns)
        accounts->total.start_unix_ns = usage.from_ns;
    accounts->total.duration_ns += accounts->interval.duration_ns;
    accounts->total.end_unix_ns = usage.to_ns;
    replay->clock++;
    for (size_t i = 0; !error && i < usage.count; i++)
        if (is_target(&replay->options->targets, usage.rows[i].process))
            error = add_process(replay, &usage.rows[i]);
    free(usage.rows);
    if (!error)
        error = recording_devices(replay->recording, &range, &accounts->devices);
    if (error)
        return error;
    for (size_t i = 0; i < accounts->devices.count; i++)
        ledger_add_device(accounts->ledger, (uint32_t)i, &accounts->devices.list[i].interval);
    ledger_close_interval(accounts->ledger, replay->clock, accounts->interval.duration_ns);
    return ledger_error(accounts->ledger) ? log_no_memory() : 1;
}

/* The first recorded moment from `at_ns` on, or INT64_MAX. */
static int64_t recorded_from(const struct replay *replay, int64_t at_ns)
{
    const struct recording_info *info = recording_info(replay->recording);
    int64_t found_ns = INT64_MAX;

    for (size_t i = 0; i < info->span_count; i++)
        if (info->spans[i].has_usage && info->spans[i].to_ns > at_ns)
            found_ns = earlier(found_ns, later(at_ns, info->spans[i].from_ns));
    return found_ns;
}

/* The end of the last recorded moment before `at_ns`, or INT64_MIN. */
static int64_t recorded_to(const struct replay *replay, int64_t at_ns)
{
    const struct recording_info *info = recording_info(replay->recording);
    int64_t found_ns = INT64_MIN;

    for (size_t i = 0; i < info->span_count; i++)
        if (info->spans[i].has_usage && info->spans[i].from_ns < at_ns)
            found_ns = later(found_ns, earlier(at_ns, info->spans[i].to_ns));
    return found_ns;
}

/* The start of the first step from `at_ns` on that holds something, or INT64_MAX. */
static int64_t step_after(const struct replay *replay, int64_t at_ns)
{
    int64_t found_ns = recorded_from(replay, at_ns);

    return found_ns == INT64_MAX ? found_ns : at_ns + round_down(found_ns - at_ns, replay->step_ns);
}

int replay_next(struct replay *replay)
{
    int64_t from_ns = step_after(replay, replay->to_ns);

    if (recorded_from(replay, replay->to_ns) >= replay->stretch_to_ns)
        return 0;
    return close_interval(replay, from_ns,
                          from_ns + earlier(replay->step_ns, replay->stretch_to_ns - from_ns));
}

static int show(struct replay *replay, int64_t from_ns, int64_t to_ns)
{
    int error = open_accounts(replay);

    return error ? error : close_interval(replay, from_ns, to_ns);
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

static bool shows_everything(const struct replay *replay)
{
    return replay->from_ns <= replay->first_ns && replay->to_ns >= replay->last_ns;
}

static int step(struct replay *replay, bool is_later)
{
    int64_t from_ns = replay->from_ns, to_ns = replay->to_ns;

    if (shows_everything(replay)) {
        replay->step_ns = next_length_ns((to_ns - from_ns) / FIRST_STEPS, true) ?: replay->step_ns;
        to_ns = round_down(replay->first_ns, replay->step_ns);
        from_ns = round_up(replay->last_ns, replay->step_ns);
    }
    if (is_later) {
        from_ns = step_after(replay, to_ns);
        return from_ns == INT64_MAX ? 0 : show(replay, from_ns, from_ns + replay->step_ns);
    }
    to_ns = recorded_to(replay, from_ns);
    if (to_ns == INT64_MIN)
        return 0;
    to_ns = from_ns - round_down(from_ns - to_ns, replay->step_ns);
    return show(replay, to_ns - replay->step_ns, to_ns);
}

static int resize(struct replay *replay, bool is_longer)
{
    int64_t length_ns = next_length_ns(replay->step_ns, is_longer);

    if (!length_ns || (is_longer && shows_everything(replay)))
        return 0;
    replay->step_ns = length_ns;

    int64_t from_ns = round_down(recorded_from(replay, replay->from_ns), length_ns);
    return show(replay, from_ns, from_ns + length_ns);
}

int replay_move(struct replay *replay, enum replay_move move)
{
    if (move == REPLAY_LATER || move == REPLAY_EARLIER)
        return step(replay, move == REPLAY_LATER);
    if (move != REPLAY_WHOLE)
        return resize(replay, move == REPLAY_LONGER);
    replay->step_ns = replay->stretch_to_ns - replay->stretch_from_ns;
    return show(replay, replay->stretch_from_ns, replay->stretch_to_ns);
}

struct time_text {
    char text[DATETIME_TEXT_BYTES];
};

static struct time_text time_text_of(int64_t unix_ns)
{
    struct time_text time;

    *put_date_time(time.text, &(struct datetime){0}, unix_ns, 0) = '\0';
    return time;
}

/* What the rows will not show. */
static void tell_of_stretch(const struct replay *replay)
{
    const struct recording_info *info = recording_info(replay->recording);
    int64_t from_ns = recorded_from(replay, replay->stretch_from_ns);
    int64_t to_ns = recorded_to(replay, replay->stretch_to_ns);
    struct recording_query range = range_of(from_ns, to_ns);
    uint64_t gap_ns =
        (uint64_t)(to_ns - from_ns) - recording_usage_covered_ns(replay->recording, &range);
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

static int find_stretch(struct replay *replay)
{
    const struct options *options = replay->options;
    const struct recording_info *info = recording_info(replay->recording);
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
    replay->first_ns = recorded_from(replay, 0);
    replay->last_ns = recorded_to(replay, INT64_MAX);
    if (from_ns >= to_ns || recorded_from(replay, from_ns) >= to_ns) {
        log_error("no I/O was recorded in that stretch; %s has %s to %s", options->recording,
                  time_text_of(replay->first_ns).text, time_text_of(replay->last_ns).text);
        return -ENODATA;
    }
    /* A second's counters lie at its middle. */
    replay->stretch_from_ns = round_down(later(from_ns, replay->first_ns), SECOND_NS);
    replay->stretch_to_ns = round_up(earlier(to_ns, replay->last_ns), SECOND_NS);
    replay->to_ns = replay->stretch_from_ns;
    replay->step_ns = options->interval_ns
                          ? (int64_t)min_u64(options->interval_ns, LAST_TIME_NS / 16)
                          : replay->stretch_to_ns - replay->stretch_from_ns;
    return 0;
}

struct replay *replay_new(const struct options *options)
{
    struct replay *replay = calloc(1, sizeof(*replay));

    if (!replay || !(replay->cgroups = intern_new())) {
        log_no_memory();
        free(replay);
        return NULL;
    }
    replay->options = options;
    replay->recording = recording_open(options->recording);
    if (!replay->recording || find_stretch(replay) || open_accounts(replay)) {
        replay_free(replay);
        return NULL;
    }
    tell_of_stretch(replay);
    return replay;
}

void replay_free(struct replay *replay)
{
    if (!replay)
        return;
    accounts_release(&replay->accounts);
    recording_close(replay->recording);
    intern_free(replay->cgroups);
    free(replay);
}

struct accounts *replay_accounts(struct replay *replay)
{
    return &replay->accounts;
}
