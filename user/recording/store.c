#include "recording/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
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
#define LONGEST_SWEEP_WAIT_NS (3600 * NS_PER_SEC)

static int lock_file(struct store *store)
{
    const char *path = store->options.path;
    struct stat status;

    store->lock_fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    store->has_made_file = store->lock_fd >= 0;
    if (store->lock_fd < 0 && errno == EEXIST)
        store->lock_fd = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (store->lock_fd < 0 || fstat(store->lock_fd, &status)) {
        log_error("cannot open %s: %s; choose another path", path, strerror(errno));
        return -EIO;
    }
    if (!S_ISREG(status.st_mode)) {
        log_error("%s is not a regular file; choose another path", path);
        return -EINVAL;
    }
    if (flock(store->lock_fd, LOCK_EX | LOCK_NB)) {
        store->has_made_file = false;
        if (errno == EWOULDBLOCK)
            log_error("another recorder is already writing %s; stop it or name another file", path);
        else
            log_error("cannot lock %s: %s; choose a local disk", path, strerror(errno));
        return -EBUSY;
    }
    if (status.st_size)
        return database_check_header(store->lock_fd, path);
    fchmod(store->lock_fd, 0600);
    return 0;
}

static int start_run(struct store *store)
{
    const struct store_options *options = &store->options;
    struct database *database = store->database;
    struct utsname machine = {0};

    /* A journal left by a kill in the middle of the switch would keep readers out. */
    if (options->path) {
        sqlite3_stmt *mode = DATABASE_QUERY(database, "PRAGMA journal_mode");
        bool has_log = database_next(database, mode) && !strcmp(database_text(mode, 0), "wal");

        sqlite3_reset(mode);
        if (!has_log)
            DATABASE_RUN(database, "PRAGMA journal_mode = MEMORY");
        DATABASE_RUN(database, "PRAGMA journal_mode = WAL");
    }
    DATABASE_RUN(database, options->path && !options->skips_sync ? "PRAGMA synchronous = FULL"
                                                                 : "PRAGMA synchronous = OFF");
    DATABASE_RUN(database, options->max_bytes && options->max_bytes < 64 * MIB
                               ? "PRAGMA journal_size_limit = 65536"
                               : "PRAGMA journal_size_limit = 4194304");
    /* Debian's default zeroes each freed page, which writes every sample a second time. */
    DATABASE_RUN(database, "PRAGMA secure_delete = FAST");

    sqlite3_stmt *insert =
        DATABASE_QUERY(database, "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?)", options->modes,
                       options->hertz, options->user_only, options->kernel_only);
    uname(&machine);
    database_bind_text(insert, 5, options->host ? options->host : machine.nodename);
    store->run = database_run(database, insert);
    return database_report(database, "write");
}

struct store *store_open(const struct store_options *options)
{
    struct store *store = malloc(sizeof(*store));

    if (!store) {
        log_no_memory();
        return NULL;
    }
    *store = (struct store){.options = *options, .lock_fd = -1, .scratch = OUT_MEMORY};
    if (!options->path || !lock_file(store))
        store->database = database_open(options->path, DATABASE_WRITE);
    if (store->database && !start_run(store))
        return store;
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
        database_end(store->database);
    }
    /* Unless someone is reading, this leaves one file, which opens on a read-only disk too. */
    if (store->database) {
        store->database->error = 0;
        sqlite3_busy_timeout(store->database->handle, 0);
        DATABASE_RUN(store->database, "PRAGMA journal_mode = MEMORY");
    }
    database_close(store->database);
    if (store->lock_fd >= 0)
        close(store->lock_fd);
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
    return store->database->name;
}

void store_begin(struct store *store)
{
    store->database->error = 0;
    DATABASE_RUN(store->database, "BEGIN IMMEDIATE");
}

void store_out_of_memory(struct store *store)
{
    database_fail(store->database, SQLITE_NOMEM);
}

const char *store_commit(struct store *store)
{
    struct database *database = store->database;

    if (database_end(database))
        store->span = 0;
    /* So that the file is up to date without its log, which people forget to copy. */
    sqlite3_wal_checkpoint_v2(database->handle, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
    return database->error ? database->reason : NULL;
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
