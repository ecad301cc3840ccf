#include "iotop/ledger.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "io/gains.h"

struct seed_key {
    uint64_t pid, start_ns;
};

struct ledger {
    struct ledger_options options;
    struct view *views[VIEW_KIND_COUNT];
    struct io_gains *threads;
    struct processes *processes;
    struct table *seeded; /* the processes whose dead threads' history was taken */
    struct tally pending, interval, total;
    uint64_t tick, late_exits;
    int error;
};

struct ledger *ledger_new(const struct ledger_options *options)
{
    struct ledger *ledger = calloc(1, sizeof(*ledger));

    if (!ledger)
        return NULL;
    ledger->options = *options;
    ledger->tick = 1;
    ledger->threads = io_gains_new();
    ledger->processes = titles_new();
    ledger->seeded = table_new(sizeof(struct seed_key), sizeof(bool));
    if (!ledger->threads || !ledger->processes || !ledger->seeded) {
        ledger_free(ledger);
        return NULL;
    }
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    for (int kind = 0; kind < VIEW_KIND_COUNT; kind++)
        view_free(ledger->views[kind]);
    io_gains_free(ledger->threads);
    processes_free(ledger->processes);
    table_free(ledger->seeded);
    tally_reset(&ledger->pending);
    tally_reset(&ledger->interval);
    tally_reset(&ledger->total);
    free(ledger);
}

int ledger_error(const struct ledger *ledger)
{
    for (int kind = 0; kind < VIEW_KIND_COUNT; kind++)
        if (ledger->views[kind] && ledger->views[kind]->error)
            return ledger->views[kind]->error;
    return ledger->error;
}

int ledger_open_view(struct ledger *ledger, enum view_kind kind)
{
    view_free(ledger->views[kind]);
    ledger->views[kind] = view_new(kind, &ledger->options.limits, ledger->tick);
    return ledger->views[kind] ? 0 : -ENOMEM;
}

void ledger_close_view(struct ledger *ledger, enum view_kind kind)
{
    view_free(ledger->views[kind]);
    ledger->views[kind] = NULL;
}

struct view *ledger_view(const struct ledger *ledger, enum view_kind kind)
{
    return ledger->views[kind];
}

bool ledger_counts_user(const struct ledger *ledger, uid_t uid)
{
    for (size_t i = 0; i < ledger->options.uid_count; i++)
        if (ledger->options.uids[i] == uid)
            return true;
    return !ledger->options.uid_count;
}

static struct io_row *row_at(struct ledger *ledger, struct view *view, const union io_row_key *key)
{
    size_t count_before = table_count(view->rows);
    struct io_row *row = view_row(view, key);

    if (table_count(view->rows) > count_before && ledger->options.on_new_row)
        ledger->options.on_new_row(ledger->options.context, view->kind, row);
    return row;
}

/* Some kernels clear the flag as the worker exits, and then only its name tells. */
static bool is_io_worker(const struct io_owner *owner)
{
    return owner->is_io_worker ||
           (owner->tid != owner->pid && !strncmp(owner->thread_comm, "iou-", strlen("iou-")));
}

static union io_row_key key_of(enum view_kind kind, const struct io_owner *owner)
{
    union io_row_key key = {.words = {0}};

    if (view_has_pids(kind)) {
        /* io_uring's workers act for their process, so they share its main thread's row. */
        bool is_main = kind == BY_PROCESS || is_io_worker(owner);

        key.words[0] = (uint64_t)owner->pid << 32 | (is_main ? owner->pid : owner->tid);
        key.words[1] = owner->process_start_ns;
        key.words[2] = is_main ? owner->process_start_ns : owner->thread_start_ns;
    } else if (kind == BY_COMMAND) {
        memcpy(key.comm, owner->process_comm, strnlen(owner->process_comm, COMM_BYTES - 1));
    } else {
        key.words[0] = kind == BY_USER ? owner->uid : owner->cgroup_id;
    }
    return key;
}

static struct io_row *row_of(struct ledger *ledger, struct view *view, const struct io_owner *owner)
{
    union io_row_key key = key_of(view->kind, owner);
    struct io_row *row = row_at(ledger, view, &key);

    if (row->is_other || owner->seen_ns < row->seen_ns)
        return row;
    row->seen_ns = owner->seen_ns;
    row->uid = owner->uid;
    if (!view_has_pids(view->kind))
        return row;
    row->pid = owner->pid;
    row->tid = (uint32_t)key.words[0];
    memcpy(row->comm, row->tid == row->pid ? owner->process_comm : owner->thread_comm,
           COMM_BYTES - 1);
    if (!row->process)
        row->process = titles_get(ledger->processes, owner);
    if (row->process)
        title_rename(row->process, owner);
    else
        ledger->error = -ENOMEM;
    return row;
}

static void add_tally(struct ledger *ledger, struct tally *into, const struct tally *from)
{
    if (tally_add(into, from))
        ledger->error = -ENOMEM;
}

static void note_alive(struct view *view, struct io_row *row, const struct io_owner *owner)
{
    if (row->alive_tick != view->tick)
        row->processes = 0;
    row->alive_tick = view->tick;
    row->processes += owner->tid == owner->pid;
    row->has_ended = false;
}

static bool ends_row(enum view_kind kind, const struct io_reading *reading)
{
    if (kind == BY_THREAD && !is_io_worker(&reading->owner))
        return true;
    return reading->flags & READING_ENDS_PROCESS;
}

static void apply(struct ledger *ledger, const struct io_reading *reading, const struct tally *gain)
{
    bool is_news = gain->exits || tally_is_active(gain);

    if (is_news)
        add_tally(ledger, &ledger->pending, gain);
    for (int kind = 0; view_has_tasks(kind); kind++) {
        struct view *view = ledger->views[kind];

        if (!view)
            continue;

        struct io_row *row = row_of(ledger, view, &reading->owner);
        if (is_news)
            add_tally(ledger, view_pending(view, row), gain);
        if (!(reading->flags & READING_IS_LAST)) {
            note_alive(view, row, &reading->owner);
            if (row->process)
                title_note_alive(row->process, view->tick);
        } else if (ends_row(kind, reading)) {
            view_end_row(view, row);
        }
    }
}

/* Gives what the thread has done since its reading before. False if that cannot be known. */
static bool advance(struct ledger *ledger, const struct io_reading *reading, struct io_counts *gain)
{
    int error = io_gains_take(ledger->threads, reading, gain);

    if (error == -ESTALE)
        ledger->late_exits++;
    else if (error)
        ledger->error = error;
    return !error;
}

void ledger_add_reading(struct ledger *ledger, const struct io_reading *reading)
{
    struct tally gain = {.exits = reading->flags & READING_IS_LAST &&
                                  reading->owner.tid == reading->owner.pid};

    if (advance(ledger, reading, &gain.counts) && ledger_counts_user(ledger, reading->owner.uid))
        apply(ledger, reading, &gain);
}

void ledger_add_entry(struct ledger *ledger, const struct ledger_entry *entry)
{
    struct tally gain = {.counts = entry->counts, .exits = entry->has_exited};

    if (!ledger_counts_user(ledger, entry->owner.uid))
        return;
    add_tally(ledger, &ledger->pending, &gain);
    for (int kind = 0; view_has_tasks(kind); kind++) {
        struct view *view = ledger->views[kind];
        struct io_row *row = view ? row_of(ledger, view, &entry->owner) : NULL;

        if (!row)
            continue;
        if (row->process && !row->process->cmdline)
            process_set_cmdline(row->process, entry->cmdline, strlen(entry->cmdline));
        if (gain.exits || tally_is_active(&gain))
            add_tally(ledger, view_pending(view, row), &gain);
        if (entry->is_alive)
            note_alive(view, row, &entry->owner);
        else if (entry->has_exited)
            view_end_row(view, row);
    }
}

static void add_history(struct ledger *ledger, struct io_row *row, const struct proc_io *history)
{
    static const struct proc_io none;

    if (!memcmp(history, &none, sizeof(none)))
        return;
    if (!row->before)
        row->before = calloc(1, sizeof(*row->before));
    if (!row->before)
        ledger->error = -ENOMEM;
    for (int i = 0; row->before && i < PROC_IO_FIELD_COUNT; i++)
        row->before->of[i] += history->of[i];
}

void ledger_add_baseline(struct ledger *ledger, const struct io_snapshot *snapshot)
{
    const struct io_owner *owner = &snapshot->reading.owner;
    struct io_counts ignored;

    if (!advance(ledger, &snapshot->reading, &ignored) || !ledger_counts_user(ledger, owner->uid))
        return;
    apply(ledger, &snapshot->reading, &(struct tally){0});

    bool *is_seeded =
        table_insert(ledger->seeded, &(struct seed_key){owner->pid, owner->process_start_ns});
    if (!is_seeded) {
        ledger->error = -ENOMEM;
        return;
    }
    for (int kind = 0; view_has_tasks(kind); kind++) {
        struct io_row *row =
            ledger->views[kind] ? row_of(ledger, ledger->views[kind], owner) : NULL;

        if (row)
            add_history(ledger, row, &snapshot->thread_history);
        if (row && kind != BY_THREAD && !*is_seeded)
            add_history(ledger, row, &snapshot->dead_history);
    }
    *is_seeded = true;
}

void ledger_add_title(struct ledger *ledger, const struct io_owner *owner, const char *words,
                      size_t size_bytes)
{
    struct process *process = NULL;

    if (!ledger_counts_user(ledger, owner->uid))
        return;
    /* Every view gets its row now, while a short-lived cgroup can still be named. */
    for (int kind = 0; view_has_tasks(kind); kind++) {
        struct io_row *row =
            ledger->views[kind] ? row_of(ledger, ledger->views[kind], owner) : NULL;

        if (row && row->process)
            process = row->process;
    }
    if (process)
        process_set_cmdline(process, words, size_bytes);
}

static void add_latency(struct ledger *ledger, struct tally *tally, uint64_t latency_ns)
{
    if (histogram_add(&tally->latency, latency_ns, 1))
        ledger->error = -ENOMEM;
}

static struct tally *device_tally(struct ledger *ledger, uint32_t device)
{
    struct view *view = ledger->views[BY_DEVICE];

    return view_pending(view, row_at(ledger, view, &(union io_row_key){.words = {device}}));
}

void ledger_add_request(struct ledger *ledger, const struct block_origin *request,
                        uint64_t latency_ns)
{
    if (!ledger_counts_user(ledger, request->owner.uid))
        return;
    add_latency(ledger, &ledger->pending, latency_ns);
    for (int kind = 0; view_has_tasks(kind); kind++) {
        struct view *view = ledger->views[kind];

        if (view)
            add_latency(ledger, view_pending(view, row_of(ledger, view, &request->owner)),
                        latency_ns);
    }
    if (ledger->views[BY_DEVICE]) {
        struct tally *tally = device_tally(ledger, request->device);

        add_latency(ledger, tally, latency_ns);
        tally->counts.of[request->is_write ? COUNT_DISK_WRITES : COUNT_DISK_READS]++;
    }
}

void ledger_add_device(struct ledger *ledger, uint32_t device, const struct device_counts *counts)
{
    uint64_t requests = counts->of[DEVICE_READS] + counts->of[DEVICE_WRITES];

    if (!ledger->views[BY_DEVICE] || !requests)
        return;

    struct tally *tally = device_tally(ledger, device);
    tally->counts.of[COUNT_DISK_READ_BYTES] += counts->of[DEVICE_READ_BYTES];
    tally->counts.of[COUNT_DISK_WRITE_BYTES] += counts->of[DEVICE_WRITE_BYTES];
    tally->counts.of[COUNT_DISK_READS] += counts->of[DEVICE_READS];
    tally->counts.of[COUNT_DISK_WRITES] += counts->of[DEVICE_WRITES];
    if (histogram_add(&tally->latency, counts->of[DEVICE_WAIT_NS] / requests, requests))
        ledger->error = -ENOMEM;
}

void ledger_add_unnamed(struct ledger *ledger, const struct io_counts *counts)
{
    struct tally gain = {.counts = *counts};

    if (!tally_is_active(&gain))
        return;
    add_tally(ledger, &ledger->pending, &gain);
    for (int kind = 0; view_has_tasks(kind); kind++)
        if (ledger->views[kind])
            add_tally(ledger, view_pending(ledger->views[kind], &ledger->views[kind]->other),
                      &gain);
}

static struct tally tally_of_file(enum io_type type, const struct file_counts *file)
{
    struct tally tally = {0};

    memcpy(&tally.counts.of[COUNT_BYTES(type, IO_READ)], file->of, FILE_SYNC_NS * sizeof(__u64));
    tally.counts.of[COUNT_SYNCS] = tally.counts.of[COUNT_TIMED_SYNCS] = file->of[FILE_SYNCS];
    tally.counts.of[COUNT_SYNC_NS] = file->of[FILE_SYNC_NS];
    tally.counts.of[COUNT_DISK_READ_BYTES] = file->of[FILE_DISK_READ_BYTES];
    tally.counts.of[COUNT_DISK_WRITE_BYTES] = file->of[FILE_DISK_WRITE_BYTES];
    return tally;
}

void ledger_add_file(struct ledger *ledger, const struct file_key *key, enum io_type type,
                     const struct file_counts *counts)
{
    struct view *files = ledger->views[BY_FILE], *devices = ledger->views[BY_DEVICE];
    struct tally gain = tally_of_file(type, counts);

    if (!tally_is_active(&gain) || (key && !ledger_counts_user(ledger, key->uid)))
        return;
    if (files) {
        struct io_row *row =
            key ? row_at(ledger, files, &(union io_row_key){.file = key->id}) : &files->other;

        row->pid = key ? counts->pid : 0;
        add_tally(ledger, view_pending(files, row), &gain);
    }
    if (devices && type == IO_FILE)
        add_tally(ledger,
                  key ? device_tally(ledger, key->id.device)
                      : view_pending(devices, &devices->other),
                  &gain);
}

void ledger_name_file(struct ledger *ledger, const struct file_id *id, const char *path,
                      enum path_kind kind)
{
    struct view *view = ledger->views[BY_FILE];
    struct io_row *row = view ? view_row(view, &(union io_row_key){.file = *id}) : NULL;

    if (!row || row->is_other || kind < row->path_kind || (row->name && !strcmp(row->name, path)))
        return;
    free(row->name);
    row->name = strdup(path);
    row->path_kind = (uint8_t)kind;
    if (!row->name)
        ledger->error = -ENOMEM;
}

void ledger_close_interval(struct ledger *ledger, uint64_t snapshot_ns, uint64_t duration_ns)
{
    for (int kind = 0; kind < VIEW_KIND_COUNT; kind++)
        if (ledger->views[kind])
            view_close_interval(ledger->views[kind], snapshot_ns, duration_ns);
    io_gains_forget_vanished(ledger->threads, snapshot_ns);
    tally_reset(&ledger->interval);
    ledger->interval = ledger->pending;
    ledger->pending = (struct tally){0};
    add_tally(ledger, &ledger->total, &ledger->interval);
    ledger->tick++;
}

const struct tally *ledger_sum(const struct ledger *ledger, bool is_total)
{
    return is_total ? &ledger->total : &ledger->interval;
}

uint64_t ledger_late_exits(const struct ledger *ledger)
{
    return ledger->late_exits;
}
