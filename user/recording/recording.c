#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/array.h"
#include "core/log.h"
#include "recording/reader.h"

#define MAX_CATALOG_BYTES (128 * MIB)
#define DEFAULT_HERTZ 99
#define MAX_HERTZ 1000000

bool recording_is_database(const char *path)
{
    char magic[sizeof(SCHEMA_MAGIC)];
    struct stat status;
    /* Opening a pipe would take its data. */
    int fd =
        !stat(path, &status) && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;

    if (fd < 0)
        return false;

    bool is_database = read(fd, magic, sizeof(magic)) == sizeof(magic) &&
                       !memcmp(magic, SCHEMA_MAGIC, sizeof(magic));
    close(fd);
    return is_database;
}

static int check_file(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK), error = -EINVAL;
    struct stat status;

    if (fd < 0) {
        error = -errno;
        log_error("cannot open %s: %s%s", path, strerror(-error),
                  error == -EACCES ? "; use sudo, or a copy that you own" : "");
        return error;
    }
    if (fstat(fd, &status) || !S_ISREG(status.st_mode))
        log_error("%s is not a regular file; name a file made by 'stacksample record'", path);
    else
        error = database_check_header(fd, path);
    close(fd);
    return error;
}

struct recording *recording_adopt(struct database *database)
{
    struct recording *recording = database ? calloc(1, sizeof(*recording)) : NULL;

    if (!recording) {
        if (database)
            log_no_memory();
        database_close(database);
        return NULL;
    }
    recording->database = database;
    if (!recording_refresh(recording))
        return recording;
    recording_close(recording);
    return NULL;
}

struct recording *recording_open(const char *path)
{
    return check_file(path) ? NULL : recording_adopt(database_open(path, DATABASE_READ));
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    catalog_free(recording->catalog);
    database_close(recording->database);
    free(recording->info.spans);
    free(recording->info.warnings);
    free(recording);
}

static void read_spans(struct recording *recording)
{
    struct database *database = recording->database;
    struct recording_info *info = &recording->info;
    sqlite3_stmt *rows = DATABASE_QUERY(
        database, "SELECT from_ns, to_ns, run, modes, hertz, user_only, kernel_only, host"
                  " FROM spans JOIN runs ON runs.id = run ORDER BY from_ns");

    while (database_next(database, rows)) {
        struct recording_span span = {
            .from_ns = clamp_time(sqlite3_column_int64(rows, 0)),
            .to_ns = clamp_time(sqlite3_column_int64(rows, 1)),
            .run = (uint64_t)sqlite3_column_int64(rows, 2),
            .modes = (unsigned)sqlite3_column_int(rows, 3) & ((1U << MODE_COUNT) - 1),
            .hertz = (unsigned)sqlite3_column_int(rows, 4),
            .user_only = sqlite3_column_int(rows, 5),
            .kernel_only = sqlite3_column_int(rows, 6),
            .host = catalog_text(recording->catalog, database_text(rows, 7)),
        };

        if (!span.hertz || span.hertz > MAX_HERTZ || span.to_ns < span.from_ns) {
            database_fail(database, SQLITE_CORRUPT);
        } else if (ARRAY_RESERVE(info->spans, recording->span_capacity, info->span_count + 1)) {
            database_fail(database, SQLITE_NOMEM);
        } else {
            info->spans[info->span_count++] = span;
            info->from_ns = info->spans[0].from_ns;
            info->to_ns = later(info->to_ns, span.to_ns);
            info->modes |= span.modes;
        }
    }
}

static void read_warnings(struct recording *recording)
{
    struct database *database = recording->database;
    struct recording_info *info = &recording->info;
    sqlite3_stmt *rows =
        DATABASE_QUERY(database, "SELECT unix_ns, text, run FROM warnings ORDER BY id");

    while (database_next(database, rows)) {
        if (ARRAY_RESERVE(info->warnings, recording->warning_capacity, info->warning_count + 1))
            database_fail(database, SQLITE_NOMEM);
        else
            info->warnings[info->warning_count++] = (struct recording_warning){
                clamp_time(sqlite3_column_int64(rows, 0)),
                catalog_text(recording->catalog, database_text(rows, 1)),
                (uint64_t)sqlite3_column_int64(rows, 2),
            };
    }
}

int recording_refresh(struct recording *recording)
{
    struct database *database = recording->database;
    struct recording_info *info = &recording->info;

    recording_release(recording);
    *info = (struct recording_info){.spans = info->spans, .warnings = info->warnings};
    if (!recording->catalog || catalog_memory_bytes(recording->catalog) > MAX_CATALOG_BYTES) {
        struct catalog *fresh = catalog_new(database);

        if (!fresh)
            return log_no_memory();
        catalog_free(recording->catalog);
        recording->catalog = fresh;
    }
    DATABASE_RUN(database, "BEGIN");
    read_spans(recording);
    read_warnings(recording);
    info->detail_from_ns = clamp_time(
        DATABASE_VALUE(database, 0, "SELECT value FROM facts WHERE name = 'merged_to_ns'"));
    info->detail_from_ns = later(info->from_ns, earlier(info->detail_from_ns, info->to_ns));
    return database_report(database, "read");
}

void recording_release(struct recording *recording)
{
    database_end(recording->database);
    recording->database->error = 0;
}

const struct recording_info *recording_info(const struct recording *recording)
{
    return &recording->info;
}

struct stacks *recording_stacks(const struct recording *recording)
{
    return catalog_stacks(recording->catalog);
}

uint64_t recording_covered_ns(const struct recording *recording,
                              const struct recording_query *query)
{
    int64_t reached_ns = query->from_ns;
    uint64_t covered_ns = 0;

    for (size_t i = 0; i < recording->info.span_count; i++) {
        const struct recording_span *span = &recording->info.spans[i];
        int64_t from_ns = later(span->from_ns, reached_ns);
        int64_t to_ns = earlier(span->to_ns, query->to_ns);

        if (span->modes & 1U << query->mode && from_ns < to_ns) {
            covered_ns += (uint64_t)(to_ns - from_ns);
            reached_ns = to_ns;
        }
    }
    return covered_ns;
}

unsigned recording_hertz(const struct recording *recording, const struct recording_query *query,
                         bool *is_mixed)
{
    unsigned hertz = 0;
    bool differs = false;

    for (size_t i = 0; i < recording->info.span_count; i++) {
        const struct recording_span *span = &recording->info.spans[i];

        if (!(span->modes & 1U << query->mode) || span->from_ns >= query->to_ns ||
            span->to_ns <= query->from_ns)
            continue;
        differs |= hertz && hertz != span->hertz;
        hertz = (unsigned)max_u64(hertz, span->hertz);
    }
    if (is_mixed)
        *is_mixed = differs;
    return hertz ? hertz : DEFAULT_HERTZ;
}

int recording_lost(struct recording *recording, const struct recording_query *query,
                   uint64_t *count)
{
    *count = (uint64_t)DATABASE_VALUE(
        recording->database, 0, "SELECT sum(count) FROM losses WHERE unix_ns >= ? AND unix_ns < ?",
        query->from_ns, query->to_ns);
    return database_report(recording->database, "read");
}
