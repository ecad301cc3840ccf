#include "recording/database.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/log.h"
#include "core/out.h"
#include "core/table.h"
#include "recording/schema.h"

#define BUSY_TIMEOUT_MS 30000
#define HEADER_BYTES 100
#define VERSION_OFFSET 60
#define APPLICATION_OFFSET 68

static int check_identity(const char *path, int64_t application, int64_t version, char *reason)
{
    if (application != SCHEMA_APPLICATION_ID || version < 1) {
        snprintf(reason, DATABASE_REASON_BYTES,
                 "%s is another program's database, not a recording; name another file", path);
        return -EINVAL;
    }
    if (version > SCHEMA_VERSION) {
        snprintf(reason, DATABASE_REASON_BYTES,
                 "%s is a recording of version %lld, and this release knows version %d; "
                 "use a newer stacksample",
                 path, (long long)version, SCHEMA_VERSION);
        return -ENOTSUP;
    }
    return 0;
}

static uint32_t big_endian_at(const unsigned char *bytes)
{
    return (uint32_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

int database_check_header(int fd, const char *path, char reason[DATABASE_REASON_BYTES])
{
    unsigned char header[HEADER_BYTES];
    ssize_t got = pread(fd, header, sizeof(header), 0);

    if (got < 0) {
        int error = -errno;

        snprintf(reason, DATABASE_REASON_BYTES, "cannot read %s: %s", path, strerror(-error));
        return error;
    }
    if (got < HEADER_BYTES || memcmp(header, SCHEMA_MAGIC, sizeof(SCHEMA_MAGIC)) != 0) {
        snprintf(reason, DATABASE_REASON_BYTES,
                 "%s is %s; name a file made by 'stacksample record'", path,
                 got ? "not a recording" : "empty");
        return -EINVAL;
    }
    return check_identity(path, big_endian_at(header + APPLICATION_OFFSET),
                          big_endian_at(header + VERSION_OFFSET), reason);
}

void database_fail(struct database *database, int error)
{
    if (database->error)
        return;

    bool is_sqlite_own = (sqlite3_errcode(database->handle) & 0xff) == error;
    int system_error = error == SQLITE_IOERR || error == SQLITE_CANTOPEN
                           ? sqlite3_system_errno(database->handle)
                           : 0;
    const char *reason = is_sqlite_own ? sqlite3_errmsg(database->handle) : sqlite3_errstr(error);

    if (error == SQLITE_FULL || system_error == ENOSPC || system_error == EDQUOT)
        reason = "the disk is full";
    else if (error == SQLITE_CORRUPT || error == SQLITE_NOTADB)
        reason = "the file is damaged or cut short";
    else if (system_error)
        reason = strerror(system_error);
    database->error = error;
    snprintf(database->reason, sizeof(database->reason), "%s", reason);
}

int database_report(struct database *database, const char *action)
{
    int error = database->error;

    if (!error)
        return 0;
    log_error("cannot %s %s: %s", action, database->name, database->reason);
    database->error = 0;
    return error == SQLITE_NOMEM ? -ENOMEM : -EIO;
}

static void check(struct database *database, int result)
{
    if (result != SQLITE_OK)
        database_fail(database, result & 0xff);
}

sqlite3_stmt *database_query(struct database *database, const char *sql, const int64_t *integers,
                             size_t count)
{
    if (database->error)
        return NULL;

    sqlite3_stmt **statement = table_insert(database->statements, (const void *)&sql);
    if (!statement)
        database_fail(database, SQLITE_NOMEM);
    else if (!*statement)
        check(database, sqlite3_prepare_v3(database->handle, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                           statement, NULL));
    if (!statement || database->error)
        return NULL;
    sqlite3_reset(*statement);
    for (size_t i = 0; i < count; i++)
        sqlite3_bind_int64(*statement, (int)i + 1, integers[i]);
    return *statement;
}

void database_bind_text(sqlite3_stmt *statement, int parameter, const char *text)
{
    if (statement)
        sqlite3_bind_text(statement, parameter, text ? text : "", -1, SQLITE_STATIC);
}

void database_bind_blob(sqlite3_stmt *statement, int parameter, const void *data, size_t size_bytes)
{
    if (statement)
        sqlite3_bind_blob64(statement, parameter, data ? data : "", size_bytes, SQLITE_STATIC);
}

bool database_next(struct database *database, sqlite3_stmt *statement)
{
    if (database->error)
        return false;

    int result = sqlite3_step(statement);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        check(database, result);
    return result == SQLITE_ROW;
}

int64_t database_value(struct database *database, sqlite3_stmt *statement, int64_t otherwise)
{
    if (database_next(database, statement) && sqlite3_column_type(statement, 0) != SQLITE_NULL)
        otherwise = sqlite3_column_int64(statement, 0);
    sqlite3_reset(statement);
    return otherwise;
}

int64_t database_run(struct database *database, sqlite3_stmt *statement)
{
    while (database_next(database, statement))
        continue;
    return database->error ? 0 : sqlite3_last_insert_rowid(database->handle);
}

const char *database_text(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);

    return text ? text : "";
}

int database_end(struct database *database)
{
    for (sqlite3_stmt *at = NULL; (at = sqlite3_next_stmt(database->handle, at));)
        sqlite3_reset(at);
    if (!sqlite3_get_autocommit(database->handle))
        DATABASE_RUN(database, "COMMIT");
    if (!sqlite3_get_autocommit(database->handle))
        sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
    return database->error;
}

static void disconnect(struct database *database)
{
    for (struct table_cursor at = {0}; table_next(database->statements, &at);)
        sqlite3_finalize(*(sqlite3_stmt **)at.value);
    table_clear(database->statements);
    sqlite3_close(database->handle);
    database->handle = NULL;
}

/* As a URI, so that no file's name means something to SQLite, as ":memory:" would. */
static void connect_to(struct database *database, const char *path, int flags, const char *options)
{
    struct out uri = OUT_MEMORY;

    if (path) {
        out_str(&uri, *path == '/' ? "file://" : "file:./");
        for (; *path; path++)
            out_printf(&uri, strchr("%?#", *path) ? "%%%02x" : "%c", *path);
        out_str(&uri, options);
    }
    database->error = 0;
    check(database, uri.error
                        ? SQLITE_NOMEM
                        : sqlite3_open_v2(out_string(&uri), &database->handle,
                                          flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL));
    out_free(&uri);
    if (database->error)
        return;
    sqlite3_busy_timeout(database->handle, BUSY_TIMEOUT_MS);
    /* A file from elsewhere must not get to run SQL of its own. */
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    DATABASE_RUN(database, "PRAGMA schema_version");
}

static bool has_log(const char *path)
{
    char log_path[PATH_MAX + 8];
    struct stat status;

    snprintf(log_path, sizeof(log_path), "%s-wal", path);
    return !stat(log_path, &status) && status.st_size;
}

static void run_script(struct database *database, const char *sql)
{
    if (!database->error)
        check(database, sqlite3_exec(database->handle, sql, NULL, NULL, NULL));
}

static void create_tables(struct database *database)
{
    run_script(database, "PRAGMA page_size = 4096; BEGIN");
    run_script(database, schema_first_sql);
    run_script(database, schema_second_sql);
    database_end(database);
}

void database_read_version(struct database *database)
{
    database->version = (int)DATABASE_VALUE(database, 0, "PRAGMA user_version");
}

void database_migrate(struct database *database)
{
    run_script(database, "BEGIN IMMEDIATE");
    run_script(database, schema_second_sql);
    database_end(database);
    database_read_version(database);
}

static int open_file(struct database *database, const char *path, enum database_access access,
                     char *reason)
{
    connect_to(database, path,
               access == DATABASE_READ ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE, "");
    /* A copy of a live recording expects a log beside it, which a reader may not get to make. */
    if (access == DATABASE_READ &&
        (database->error == SQLITE_CANTOPEN || database->error == SQLITE_READONLY) &&
        !has_log(path)) {
        disconnect(database);
        connect_to(database, path, SQLITE_OPEN_READONLY, "?immutable=1");
    }
    if (access == DATABASE_WRITE && !DATABASE_VALUE(database, 1, "PRAGMA page_count"))
        create_tables(database);

    int64_t application = DATABASE_VALUE(database, 0, "PRAGMA application_id");
    database_read_version(database);
    if (database->error) {
        snprintf(reason, DATABASE_REASON_BYTES, "cannot open %.300s: %.160s", database->name,
                 database->reason);
        return -EIO;
    }

    int error = check_identity(database->name, application, database->version, reason);
    if (!error)
        sqlite3_db_config(database->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    return error;
}

struct database *database_open(const char *path, enum database_access access,
                               char reason[DATABASE_REASON_BYTES])
{
    struct database *database = calloc(1, sizeof(*database));

    if (database) {
        database->statements = table_new(sizeof(const char *), sizeof(sqlite3_stmt *));
        database->name = strdup(path ? path : "a temporary file");
    }
    if (!database || !database->statements || !database->name)
        snprintf(reason, DATABASE_REASON_BYTES, "out of memory");
    else if (!open_file(database, path, access, reason))
        return database;
    database_close(database);
    return NULL;
}

void database_close(struct database *database)
{
    if (!database)
        return;
    if (database->statements)
        disconnect(database);
    table_free(database->statements);
    free(database->name);
    free(database);
}
