/* Opens a recording, and reads what it says of itself: spans, warnings and kills. */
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
#define MAX_KILLS 10000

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
    char reason[DATABASE_REASON_BYTES];
    struct stat status;

    if (fd < 0) {
        error = -errno;
        log_error("cannot open %s: %s%s", path, strerror(-error),
                  error == -EACCES ? "; use sudo, or a copy that you own" : "");
        return error;
    }
    if (fstat(fd, &status) || !S_ISREG(status.st_mode))
        log_error("%s is not a regular file; name a file made by 'stacksample record'", path);
    else if ((error = database_check_header(fd, path, reason)))
        log_error("%s", reason);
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
    char reason[DATABASE_REASON_BYTES];

    if (check_file(path))
        return NULL;

    struct database *database = database_open(path, DATABASE_READ, reason);
    if (!database)
        log_error("%s", reason);
    return recording_adopt(database);
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    catalog_free(recording->catalog);
    database_close(recording->database);
    free(recording->info.spans);
    free(recording->info.warnings);
    free(recording->info.kills);
    free(recording);
}

#define SELECT_SPANS(more)                                                                         \
    "SELECT from_ns, to_ns, run, modes, hertz, user_only, kernel_only, host, " more                \
    " FROM spans JOIN runs ON runs.id = run ORDER BY from_ns"

static void read_spans(struct recording *recording)
{
    struct database *database = recording->database;
    struct recording_info *info = &recording->info;
    sqlite3_stmt *rows =
        DATABASE_QUERY(database, database->version < 2 ? SELECT_SPANS("0, 0")
                                                       : SELECT_SPANS("has_usage, has_requests"));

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
            .has_usage = sqlite3_column_int(rows, 8),
            .has_requests = sqlite3_column_int(rows, 9),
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
            info->has_usage |= span.has_usage;
            info->has_requests |= span.has_requests;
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

static void read_kills(struct recording *recording)
{
    struct database *database = recording->database;
    struct recording_info *info = &recording->info;
    sqlite3_stmt *rows = DATABASE_QUERY(database,
                                        "SELECT * FROM (SELECT unix_ns, thread, resident_bytes "
                                        "FROM kills ORDER BY 1 DESC LIMIT ?) ORDER BY 1",
                                        MAX_KILLS);

    while (database_next(database, rows)) {
        if (ARRAY_RESERVE(info->kills, recording->kill_capacity, info->kill_count + 1))
            database_fail(database, SQLITE_NOMEM);
        else
            info->kills[info->kill_count++] = (struct recording_kill){
                clamp_time(sqlite3_column_int64(rows, 0)),
                catalog_process(recording->catalog, (uint64_t)sqlite3_column_int64(rows, 1)),
                (uint64_t)sqlite3_column_int64(rows, 2),
            };
    }
}

int recording_refresh(struct recording *recording)
{
    struct database *database = recording->database;
    struct recording_info *info = &recording->info;

    recording_release(recording);
    *info = (struct recording_info){
        .spans = info->spans, .warnings = info->warnings, .kills = info->kills};
    if (!recording->catalog || catalog_memory_bytes(recording->catalog) > MAX_CATALOG_BYTES) {
        struct recording_catalog *fresh = catalog_new(database);

        if (!fresh)
            return log_no_memory();
        catalog_free(recording->catalog);
        recording->catalog = fresh;
    }
    DATABASE_RUN(database, "BEGIN");
    database_read_version(database);
    read_spans(recording);
    read_warnings(recording);
    if (info->has_usage)
        read_kills(recording);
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

bool span_has_layer(const struct recording_span *span, unsigned layer)
{
    if (layer < LAYER_USAGE)
        return span->modes & 1U << layer;
    return layer == LAYER_REQUESTS ? span->has_requests : span->has_usage;
}

uint64_t layer_covered_ns(const struct recording *recording, unsigned layer, int64_t from_ns,
                          int64_t to_ns)
{
    uint64_t covered_ns = 0;

    for (size_t i = 0; i < recording->info.span_count; i++) {
        const struct recording_span *span = &recording->info.spans[i];
        int64_t start_ns = later(span->from_ns, from_ns), end_ns = earlier(span->to_ns, to_ns);

        if (span_has_layer(span, layer) && start_ns < end_ns) {
            covered_ns += (uint64_t)(end_ns - start_ns);
            from_ns = end_ns;
        }
    }
    return covered_ns;
}

uint64_t recording_covered_ns(const struct recording *recording,
                              const struct recording_query *query)
{
    return layer_covered_ns(recording, query->mode, query->from_ns, query->to_ns);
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
