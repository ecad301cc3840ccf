/*
 * A connection to a recording; docs/recording-format.md describes the tables. The first failure
 * sticks in `error`, after which statements do nothing and give no rows, so callers check once.
 */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/util.h"

#define DATABASE_REASON_BYTES 512

struct database {
    sqlite3 *handle;
    struct table *statements;
    char *name;
    int version; /* of the format, as of the open or the last database_read_version() */
    int error;   /* 0, or an SQLite result code */
    char reason[DATABASE_REASON_BYTES];
};

enum database_access {
    DATABASE_READ,
    DATABASE_WRITE, /* also gives an empty file its tables */
};

/*
 * Refuses a file that is not a recording of a version that we know, before SQLite can touch it.
 * Closing any descriptor drops a process's locks on a file, so this comes before the first
 * connection.
 */
int database_check_header(int fd, const char *path, char reason[DATABASE_REASON_BYTES]);
/* A NULL path makes a temporary file with no name. Fills in `reason` if it returns NULL. */
struct database *database_open(const char *path, enum database_access access,
                               char reason[DATABASE_REASON_BYTES]);
void database_close(struct database *database);

/* A recorder may have migrated the file since it was opened. */
void database_read_version(struct database *database);
/* Brings an older format up to date, in one transaction. */
void database_migrate(struct database *database);

void database_fail(struct database *database, int error);
/* Explains a failure to `action` on stderr, forgets it and returns a negative errno; or 0. */
int database_report(struct database *database, const char *action);

/* These take SQL that is a literal, and integers for its parameters from ?1 on. */
#define DATABASE_INTEGERS(...)                                                                     \
    (const int64_t[]){0, __VA_ARGS__} + 1, ARRAY_LEN(((int64_t[]){0, __VA_ARGS__})) - 1
/* A statement to step through with database_next(). It is in use until its SQL is next given. */
#define DATABASE_QUERY(database, sql, ...)                                                         \
    database_query(database, sql, DATABASE_INTEGERS(__VA_ARGS__))
/* The first column of the first row, or `otherwise` if there is none or it is NULL. */
#define DATABASE_VALUE(database, otherwise, sql, ...)                                              \
    database_value(database, DATABASE_QUERY(database, sql, __VA_ARGS__), otherwise)
#define DATABASE_RUN(database, sql, ...)                                                           \
    database_run(database, DATABASE_QUERY(database, sql, __VA_ARGS__))

sqlite3_stmt *database_query(struct database *database, const char *sql, const int64_t *integers,
                             size_t count);
/* The bytes must stay in place until the statement has run. */
void database_bind_text(sqlite3_stmt *statement, int parameter, const char *text);
void database_bind_blob(sqlite3_stmt *statement, int parameter, const void *data,
                        size_t size_bytes);

bool database_next(struct database *database, sqlite3_stmt *statement);
int64_t database_value(struct database *database, sqlite3_stmt *statement, int64_t otherwise);
/* Returns the id of the last row inserted, or 0 after a failure. */
int64_t database_run(struct database *database, sqlite3_stmt *statement);
/* Never NULL. */
const char *database_text(sqlite3_stmt *statement, int column);

/* Commits, or after a failure rolls back and leaves `error` set. Returns `error`. */
int database_end(struct database *database);
