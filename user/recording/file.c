/* The store's file: locking it, migrating it, and starting another when it is taken away. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/log.h"
#include "recording/writer.h"

#define DAMAGED_SUFFIX ".damaged"
#define READER_WAIT_MS 5000

PRINTF_LIKE(2, 3) static int refuse(char *reason, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(reason, DATABASE_REASON_BYTES, format, args);
    va_end(args);
    return -EIO;
}

static int lock_file(struct store *store, const char *path, char *reason)
{
    struct stat status;

    store->lock_fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    store->has_made_file = store->lock_fd >= 0;
    if (store->lock_fd < 0 && errno == EEXIST)
        store->lock_fd = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (store->lock_fd < 0 || fstat(store->lock_fd, &status))
        return refuse(reason, "cannot open %s: %s; choose another path", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return refuse(reason, "%s is not a regular file; choose another path", path);
    if (flock(store->lock_fd, LOCK_EX | LOCK_NB)) {
        store->has_made_file = false;
        if (errno == EWOULDBLOCK)
            return refuse(reason,
                          "another recorder is already writing %s; stop it or name another file",
                          path);
        return refuse(reason, "cannot lock %s: %s; choose a local disk", path, strerror(errno));
    }
    if (status.st_size)
        return database_check_header(store->lock_fd, path, reason);
    fchmod(store->lock_fd, 0600);
    return 0;
}

static void remove_log(const char *path)
{
    static const char *const suffixes[] = {"-wal", "-shm"};
    char log_path[PATH_MAX + 8];

    for (size_t i = 0; i < ARRAY_LEN(suffixes); i++) {
        snprintf(log_path, sizeof(log_path), "%s%s", path, suffixes[i]);
        unlink(log_path);
    }
}

static void configure(struct database *database, const struct store_options *options)
{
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
    /* Only store_note_file() changes the file's size, so any other change is someone else's. */
    DATABASE_RUN(database, "PRAGMA wal_autocheckpoint = 0");
    /* Debian's default zeroes each freed page, which writes every sample a second time. */
    DATABASE_RUN(database, "PRAGMA secure_delete = FAST");
}

static int migrate(struct database *database, char *reason)
{
    int version = database->version;

    if (version == SCHEMA_VERSION)
        return 0;
    log_status("migrating %s from format %d to format %d", database->name, version, SCHEMA_VERSION);
    database_migrate(database);
    if (database->error)
        return refuse(reason, "cannot migrate %s: %s; it is still whole, in format %d",
                      database->name, database->reason, version);
    log_status("migrated; older releases cannot read it any more");
    return 0;
}

static int start_run(struct store *store, struct database *database, char *reason)
{
    const struct store_options *options = &store->options;
    struct utsname machine = {0};

    configure(database, options);
    if (!database->error && migrate(database, reason))
        return -EIO;

    sqlite3_stmt *insert = DATABASE_QUERY(
        database,
        "INSERT INTO runs (modes, hertz, user_only, kernel_only, has_usage, has_requests, host)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        options->modes, options->hertz, options->user_only, options->kernel_only,
        options->has_usage, options->has_requests);
    uname(&machine);
    database_bind_text(insert, 7, options->host ? options->host : machine.nodename);
    store->run = database_run(database, insert);
    return database->error ? refuse(reason, "cannot write %s: %s", database->name, database->reason)
                           : 0;
}

static void unlock_file(struct store *store)
{
    if (store->lock_fd >= 0)
        close(store->lock_fd);
    store->lock_fd = -1;
}

/* The old file's log would be taken for the new one's. */
static int open_path(struct store *store, const char *path, bool has_stale_log, char *reason)
{
    if (path && lock_file(store, path, reason))
        return -EIO;
    if (path && has_stale_log)
        remove_log(path);

    struct database *database = database_open(path, DATABASE_WRITE, reason);
    bool waits = database && database->version < SCHEMA_VERSION && store->options.defers_migration;
    if (!database || (!waits && start_run(store, database, reason))) {
        database_close(database);
        return -EIO;
    }
    database_close(store->database);
    store->database = database;
    store->span = store->cutoff_ns = store->file_bytes = 0;
    store->is_damaged = false;
    store->file_number++;
    return 0;
}

int store_open_file(struct store *store, char reason[DATABASE_REASON_BYTES])
{
    const char *path = store->options.path;
    int error = open_path(store, path, false, reason);

    if (error || !path)
        return error;
    store->real_path = realpath(path, NULL);
    if (!store->real_path)
        return refuse(reason, "cannot find %s: %s", path, strerror(errno));
    if (store->run)
        store_note_file(store);
    return 0;
}

int store_start(struct store *store)
{
    char reason[DATABASE_REASON_BYTES];

    store->options.defers_migration = false;
    if (store->run)
        return 0;

    int error = start_run(store, store->database, reason);
    if (error)
        log_error("%s", reason);
    else
        store_note_file(store);
    return error;
}

/* SQLite would not notice while it has the pages in its cache. */
static bool is_spoilt(const struct store *store, const struct stat *status)
{
    char reason[DATABASE_REASON_BYTES];

    return status->st_size < store->file_bytes ||
           database_check_header(store->lock_fd, store->real_path, reason) == -EINVAL;
}

/* The log stays behind, with any commits that a reader kept out of the file. */
static bool empty_log(struct database *database)
{
    sqlite3_busy_timeout(database->handle, READER_WAIT_MS);
    return sqlite3_wal_checkpoint_v2(database->handle, NULL, SQLITE_CHECKPOINT_FULL, NULL, NULL) ==
           SQLITE_OK;
}

/* What became of the file, or NULL if nothing did. What is left of a damaged one is put aside. */
static const char *find_loss(struct store *store)
{
    char aside[PATH_MAX + sizeof(DAMAGED_SUFFIX)];
    struct stat ours, named;

    if (fstat(store->lock_fd, &ours))
        return NULL;
    if (!ours.st_nlink)
        return "was deleted";
    if (stat(store->real_path, &named) ? errno == ENOENT
                                       : named.st_ino != ours.st_ino || named.st_dev != ours.st_dev)
        return is_spoilt(store, &ours) || empty_log(store->database)
                   ? "was moved away"
                   : "was moved away without its last commits, which a reader held back";
    if (!is_spoilt(store, &ours) && !store->is_damaged)
        return NULL;
    if (!ours.st_size) {
        unlink(store->real_path);
        return "was truncated";
    }
    snprintf(aside, sizeof(aside), "%s" DAMAGED_SUFFIX, store->real_path);
    rename(store->real_path, aside);
    return "was cut short or damaged, and now has " DAMAGED_SUFFIX " after its name";
}

void store_follow_file(struct store *store)
{
    char reason[DATABASE_REASON_BYTES], text[DATABASE_REASON_BYTES];

    if (!store->real_path)
        return;
    if (!store->loss) {
        store->loss = find_loss(store);
        if (!store->loss)
            return;
        /* Closing the connection must not touch the log, which will be another file's by then. */
        sqlite3_db_config(store->database->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    }
    unlock_file(store);
    if (open_path(store, store->real_path, true, reason)) {
        store->database->error = SQLITE_CANTOPEN;
        refuse(store->database->reason, "it %s, and there is no new one yet: %s", store->loss,
               reason);
        return;
    }
    snprintf(text, sizeof(text), "%s %s; the recording goes on in a new file of that name",
             store->options.path, store->loss);
    store->loss = NULL;
    log_warning("%s", text);
    store_add_warning(store, clock_read_ns(CLOCK_REALTIME), text);
}

void store_note_file(struct store *store)
{
    struct stat before, after;

    if (store->loss || fstat(store->lock_fd, &before) || is_spoilt(store, &before))
        return;
    /* So that the file is up to date without its log, which people forget to copy. */
    sqlite3_wal_checkpoint_v2(store->database->handle, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
    if (!fstat(store->lock_fd, &after))
        store->file_bytes = after.st_size;
}

void store_close_file(struct store *store)
{
    /* Unless someone is reading, this leaves one file, which opens on a read-only disk too. */
    if (store->database && !store->loss) {
        store->database->error = 0;
        sqlite3_busy_timeout(store->database->handle, 0);
        DATABASE_RUN(store->database, "PRAGMA journal_mode = MEMORY");
    }
    database_close(store->database);
    unlock_file(store);
    free(store->real_path);
}
