/* A store from its opening to its closing: commits, and the upkeep between them. */
#include "recording/store.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/log.h"
#include "core/units.h"
#include "recording/reader.h"
#include "recording/retention.h"
#include "recording/rollup.h"
#include "recording/writer.h"

/* Single samples are kept while the file is smaller than this, and for a part of it beyond. */
#define DETAIL_LIMIT_BYTES (768 * MIB)
#define DETAIL_LEAST_PARTS 6
/* Slow requests may have this part of the size, so a storm of them cannot push out the week. */
#define REQUESTS_PARTS 4
#define LONGEST_SWEEP_WAIT_NS (3600 * NS_PER_SEC)

struct store *store_open(const struct store_options *options)
{
    struct store *store = malloc(sizeof(*store));
    char reason[DATABASE_REASON_BYTES];

    if (!store) {
        log_no_memory();
        return NULL;
    }
    *store = (struct store){.options = *options,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .lock_fd = -1,
                            .scratch = OUT_MEMORY};
    if (!store_open_file(store, reason))
        return store;
    log_error("%s", reason);
    store_abandon(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    if (store->database && store->needs_sweep) {
        store_begin(store);
        retention_sweep(store->database, store->run);
        store_commit(store);
    }
    store_close_file(store);
    out_free(&store->scratch);
    free(store);
}

void store_abandon(struct store *store)
{
    const char *made_path = store && store->has_made_file ? store->options.path : NULL;

    store_close(store);
    if (made_path)
        unlink(made_path);
}

struct recording *store_into_recording(struct store *store)
{
    struct database *database = store->database;

    store->database = NULL;
    store_close(store);
    return recording_adopt(database);
}

const char *store_name(const struct store *store)
{
    return store->options.path ? store->options.path : store->database->name;
}

uint64_t store_keep_ns(const struct store *store)
{
    return store->options.keep_ns;
}

unsigned store_file_number(const struct store *store)
{
    return store->file_number;
}

void store_begin(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    store->database->error = 0;
    store_follow_file(store);
    DATABASE_RUN(store->database, "BEGIN IMMEDIATE");
}

const char *store_commit(struct store *store)
{
    struct database *database = store->database;

    if (database_end(database))
        store->span = 0;
    store_note_file(store);
    /* A file that was overwritten is no shorter, but nothing can be added to it. */
    store->is_damaged = database->error == SQLITE_NOTADB;

    const char *failure =
        database->error ? memcpy(store->failure, database->reason, sizeof(store->failure)) : NULL;
    pthread_mutex_unlock(&store->lock);
    return failure;
}

static void sweep(struct store *store, int64_t now_ns)
{
    retention_sweep(store->database, store->run);
    store->needs_sweep = false;
    store->swept_ns = now_ns;
}

static void apply_keep(struct store *store, int64_t now_ns)
{
    uint64_t keep_ns = store->options.keep_ns;

    if (keep_ns) {
        int64_t cutoff_ns = retention_cutoff_ns(store->database, now_ns, keep_ns);

        if (keep_ns >= 10 * MINUTE_NS)
            cutoff_ns = round_down(cutoff_ns, MINUTE_NS);
        if (cutoff_ns != store->cutoff_ns)
            store->needs_sweep |= retention_drop_before(store->database, cutoff_ns);
        store->cutoff_ns = cutoff_ns;
    }
    if (store->needs_sweep &&
        (uint64_t)llabs(now_ns - store->swept_ns) >= min_u64(keep_ns / 8, LONGEST_SWEEP_WAIT_NS))
        sweep(store, now_ns);
}

static void merge_detail(struct store *store)
{
    uint64_t limit_bytes = DETAIL_LIMIT_BYTES, used_bytes = retention_used_bytes(store->database);

    if (store->options.max_bytes)
        limit_bytes = min_u64(limit_bytes, store->options.max_bytes / 4 * 3);
    if (used_bytes > limit_bytes)
        retention_merge_oldest(store->database, used_bytes - limit_bytes + limit_bytes / 100,
                               limit_bytes / DETAIL_LEAST_PARTS);
}

static void warn_of_size(struct store *store)
{
    char limit[UNITS_TEXT_BYTES];

    if (store->has_warned_of_size)
        return;
    store->has_warned_of_size = true;
    format_size(limit, store->options.max_bytes);
    log_status("%s has reached %s, so its oldest data is being dropped; --max-size sets the limit",
               store->options.path, limit);
}

/* Stops short of the limit, which leaves room for the next commit. */
static void apply_max_size(struct store *store, int64_t now_ns)
{
    struct database *database = store->database;
    uint64_t limit_bytes = store->options.max_bytes / 16 * 15, used_bytes;

    store->needs_sweep |=
        retention_limit_requests(database, store->options.max_bytes / REQUESTS_PARTS);
    if (retention_used_bytes(database) > limit_bytes)
        merge_detail(store);
    while ((used_bytes = retention_used_bytes(database)) > limit_bytes && !database->error) {
        double excess = 1.05 - (double)limit_bytes / (double)used_bytes;
        bool has_dropped =
            retention_drop_before(database, retention_oldest_part_ns(database, excess));

        sweep(store, now_ns);
        warn_of_size(store);
        if (!has_dropped)
            break;
    }
}

/* A few free pages are left for the next commits to use. */
static void return_space(struct store *store)
{
    struct database *database = store->database;
    uint64_t file_bytes = (uint64_t)(DATABASE_VALUE(database, 0, "PRAGMA page_count") *
                                     DATABASE_VALUE(database, 0, "PRAGMA page_size"));

    if (file_bytes > retention_used_bytes(database) / 4 * 5 ||
        (store->options.max_bytes && file_bytes > store->options.max_bytes))
        DATABASE_RUN(database, "PRAGMA incremental_vacuum");
}

const char *store_upkeep(struct store *store, int64_t now_ns)
{
    now_ns = clamp_time(now_ns);
    store_begin(store);
    rollup_run(store->database, now_ns);
    if (store->options.path) {
        apply_keep(store, now_ns);
        if (now_ns / MINUTE_NS != store->merged_minute)
            merge_detail(store);
        store->merged_minute = now_ns / MINUTE_NS;
        if (store->options.max_bytes)
            apply_max_size(store, now_ns);
        return_space(store);
    }
    return store_commit(store);
}
