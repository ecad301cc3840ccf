#include <stdlib.h>
#include <zlib.h>

#include "core/array.h"
#include "recording/writer.h"

#define MAX_WARNINGS 1000
/* What a request's two rows add to its bytes. */
#define REQUEST_ROW_BYTES 60

/* The file keeps these hashes, so they cannot be the core's, which change with every start. */
static int64_t hash_text(int64_t hash, const char *text)
{
    return text ? (int64_t)crc32_z((uLong)hash, (const Bytef *)text, strlen(text)) : hash;
}

/* Both statements take the same parameters: the integers, then the texts. */
static uint64_t find_or_insert(struct database *database, const char *const sql[2],
                               const int64_t *integers, size_t count, const char *const *texts)
{
    int64_t id = 0;

    for (int inserts = 0; inserts < 2 && !id; inserts++) {
        sqlite3_stmt *statement = database_query(database, sql[inserts], integers, count);

        for (size_t i = 0; texts[i]; i++)
            database_bind_text(statement, (int)(count + i + 1), texts[i]);
        id = inserts ? database_run(database, statement) : database_value(database, statement, 0);
    }
    return (uint64_t)id;
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

uint64_t store_frame_text(struct store *store, const struct frame_text *frame)
{
    static const char *const sql[] = {
        "SELECT id FROM frames WHERE hash = ? AND kind = ? AND line = ? AND address = ? AND name = "
        "?"
        " AND module = ? AND runtime = ? AND build_id = ? AND file = ?",
        "INSERT INTO frames (hash, kind, line, address, name, module, runtime, build_id, file)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
    };
    int64_t hash =
        hash_text(hash_text(hash_text(frame->line, frame->function), frame->module), frame->file);

    return find_or_insert(
        store->database, sql,
        DATABASE_INTEGERS(hash, frame->kind, frame->line, (int64_t)frame->address),
        (const char *[]){or_empty(frame->function), or_empty(frame->module),
                         or_empty(frame->runtime), or_empty(frame->build_id), or_empty(frame->file),
                         NULL});
}

uint64_t store_frame(struct store *store, const char *name, const char *module,
                     enum frame_kind kind)
{
    return store_frame_text(store,
                            &(struct frame_text){.function = name, .module = module, .kind = kind});
}

uint64_t store_name_id(struct store *store, unsigned kind, const char *text)
{
    static const char *const sql[] = {
        "SELECT id FROM names WHERE hash = ? AND kind = ? AND text = ?",
        "INSERT INTO names VALUES (NULL, ?, ?, ?)",
    };

    return find_or_insert(store->database, sql, DATABASE_INTEGERS(hash_text(0, text), kind),
                          (const char *[]){text, NULL});
}

void store_set_uid(struct store *store, uint64_t process, uint32_t uid)
{
    DATABASE_RUN(store->database, "UPDATE processes SET uid = ?1 WHERE id = ?2 AND uid IS NOT ?1",
                 uid, (int64_t)process);
}

void store_out_of_memory(struct store *store)
{
    database_fail(store->database, SQLITE_NOMEM);
}

uint64_t store_process(struct store *store, const struct sample_process *process)
{
    static const char *const sql[] = {
        "SELECT id FROM processes WHERE hash = ? AND pid = ? AND comm = ? AND cmdline = ?"
        " AND cgroup = ?",
        "INSERT INTO processes VALUES (NULL, ?, ?, ?, ?, ?, NULL)",
    };
    int64_t hash = hash_text(hash_text(process->pid, process->cmdline), process->cgroup);

    return find_or_insert(store->database, sql, DATABASE_INTEGERS(hash, process->pid),
                          (const char *[]){or_empty(process->comm), or_empty(process->cmdline),
                                           or_empty(process->cgroup), NULL});
}

uint64_t store_thread(struct store *store, uint64_t process, const char *name)
{
    static const char *const sql[] = {
        "SELECT id FROM threads WHERE process = ? AND name = ?",
        "INSERT INTO threads VALUES (NULL, ?, ?)",
    };

    return find_or_insert(store->database, sql, DATABASE_INTEGERS((int64_t)process),
                          (const char *[]){or_empty(name), NULL});
}

static struct out *empty_scratch(struct store *store)
{
    store->scratch.size_bytes = 0;
    store->scratch.error = 0;
    return &store->scratch;
}

static struct out *pack_ids(struct store *store, const uint64_t *ids, size_t count)
{
    struct out *packed = empty_scratch(store);

    for (size_t i = 0; i < count; i++)
        out_varint(packed, ids[i]);
    if (packed->error)
        store_out_of_memory(store);
    return packed;
}

uint64_t store_stack(struct store *store, const uint64_t *frames, size_t count)
{
    struct database *database = store->database;
    const struct out *packed = pack_ids(store, frames, count);
    int64_t hash = (int64_t)crc32_z(0, (const Bytef *)packed->data, packed->size_bytes);
    sqlite3_stmt *statement =
        DATABASE_QUERY(database, "SELECT id FROM stacks WHERE hash = ? AND frames = ?", hash);
    database_bind_blob(statement, 2, packed->data, packed->size_bytes);

    int64_t id = database_value(database, statement, 0);
    if (id)
        return (uint64_t)id;
    statement = DATABASE_QUERY(database, "INSERT INTO stacks VALUES (NULL, ?, ?)", hash);
    database_bind_blob(statement, 2, packed->data, packed->size_bytes);
    return (uint64_t)database_run(database, statement);
}

static int compare_times(const void *left, const void *right)
{
    const struct chunk_entry *a = left, *b = right;

    return (a->unix_ns > b->unix_ns) - (a->unix_ns < b->unix_ns);
}

static void insert_minute(struct store *store, struct chunk_row *row,
                          const struct chunk_entry *samples, size_t count)
{
    struct chunk chunk = CHUNK_EMPTY;

    row->from_ns = row->to_ns = samples[0].unix_ns;
    for (size_t i = 0; i < count; i++)
        row->to_ns = later(row->to_ns, row_sample_end_ns(row, &samples[i]));
    if (chunk_put_samples(&chunk, row->start_ns, samples, count))
        store_out_of_memory(store);
    row_insert(store->database, row, &chunk, store->options.is_pushed && row->mode < MODE_COUNT);
    chunk_free(&chunk);
}

static void insert_minutes(struct store *store, struct chunk_row *row, struct chunk_entry *samples,
                           size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (samples[i].unix_ns < samples[i - 1].unix_ns) {
            qsort(samples, count, sizeof(*samples), compare_times);
            break;
        }
    }
    for (size_t first = 0, end = 0; first < count; first = end) {
        row->start_ns = round_down(samples[first].unix_ns, MINUTE_NS);
        while (end < count && samples[end].unix_ns < row->start_ns + MINUTE_NS)
            end++;
        insert_minute(store, row, samples + first, end - first);
    }
}

/* Cuts each wait where a minute ends. */
static void add_waits(struct store *store, struct chunk_row *row, const struct chunk_entry *waits,
                      size_t count)
{
    struct chunk_entry *pieces = NULL;
    size_t piece_count = 0, capacity = 0;

    for (const struct chunk_entry *wait = waits; wait < waits + count; wait++) {
        int64_t end_ns = round_down(clamp_time(wait->unix_ns), NS_PER_US);
        int64_t at_ns = later(0, end_ns - (int64_t)((wait->weight + 500) / NS_PER_US * NS_PER_US));

        for (int64_t next_ns; at_ns < end_ns; at_ns = next_ns) {
            if (ARRAY_RESERVE(pieces, capacity, piece_count + 1)) {
                store_out_of_memory(store);
                break;
            }
            next_ns = earlier(end_ns, round_down(at_ns, MINUTE_NS) + MINUTE_NS);
            pieces[piece_count] = *wait;
            pieces[piece_count].unix_ns = at_ns;
            pieces[piece_count++].weight = (uint64_t)(next_ns - at_ns) / NS_PER_US;
        }
    }
    insert_minutes(store, row, pieces, piece_count);
    free(pieces);
}

void store_add_samples(struct store *store, unsigned layer, struct chunk_entry *samples,
                       size_t count)
{
    struct chunk_row row = {.level = LEVEL_SAMPLES, .mode = layer, .unit_ns = NS_PER_US};

    if (!count)
        return;
    if (!layer_has_instants(layer)) {
        add_waits(store, &row, samples, count);
        return;
    }
    row.unit_ns = layer == MODE_CPU ? NS_PER_SEC / store->options.hertz : 1;
    for (struct chunk_entry *sample = samples; sample < samples + count; sample++) {
        sample->unix_ns = round_down(clamp_time(sample->unix_ns), NS_PER_US);
        sample->weight =
            sample->weight <= row.unit_ns ? 1 : (sample->weight + row.unit_ns / 2) / row.unit_ns;
    }
    insert_minutes(store, &row, samples, count);
}

void store_add_residents(struct store *store, int64_t unix_ns, struct chunk_entry *sizes,
                         size_t count)
{
    struct out *packed = empty_scratch(store);

    if (count)
        qsort(sizes, count, sizeof(*sizes), chunk_compare_threads);
    for (size_t i = 0; i < count; i++) {
        out_varint(packed, sizes[i].thread - (i ? sizes[i - 1].thread : 0));
        out_varint(packed, sizes[i].weight);
    }
    if (packed->error)
        store_out_of_memory(store);

    sqlite3_stmt *insert =
        DATABASE_QUERY(store->database, "REPLACE INTO residents VALUES (?, ?)", unix_ns);
    database_bind_blob(insert, 2, packed->data, packed->size_bytes);
    database_run(store->database, insert);
}

void store_add_kill(struct store *store, int64_t unix_ns, uint64_t thread, uint64_t resident_bytes)
{
    DATABASE_RUN(store->database, "REPLACE INTO kills VALUES (?, ?, ?)", unix_ns, (int64_t)thread,
                 (int64_t)resident_bytes);
}

static void bind_bytes(sqlite3_stmt *statement, int parameter, struct stored_bytes bytes)
{
    database_bind_blob(statement, parameter, bytes.at, (size_t)(bytes.end - bytes.at));
}

void store_add_request(struct store *store, const struct stored_request *request)
{
    struct database *database = store->database;
    struct out *stacks = pack_ids(store, request->stacks, request->stack_count);
    int64_t id = clamp_time(request->unix_ns) / (int64_t)NS_PER_US;
    int64_t size_bytes = REQUEST_ROW_BYTES + (request->head.end - request->head.at) +
                         (request->explanation.end - request->explanation.at) +
                         (int64_t)stacks->size_bytes;

    while (DATABASE_VALUE(database, 0, "SELECT 1 FROM requests WHERE id = ?", id))
        id++;

    sqlite3_stmt *insert =
        DATABASE_QUERY(database, "INSERT INTO requests VALUES (?, ?, ?, ?, ?)", id,
                       (int64_t)request->thread, (int64_t)request->label, size_bytes);
    bind_bytes(insert, 5, request->head);
    database_run(database, insert);
    insert = DATABASE_QUERY(database, "INSERT INTO explanations VALUES (?, ?, ?)", id);
    bind_bytes(insert, 2, bytes_of_out(stacks));
    bind_bytes(insert, 3, request->explanation);
    database_run(database, insert);
    DATABASE_RUN(database,
                 "INSERT INTO facts VALUES ('request_bytes', ?1) ON CONFLICT (name) DO UPDATE SET "
                 "value = value + ?1",
                 size_bytes);
}

void store_add_span(struct store *store, int64_t from_ns, int64_t to_ns)
{
    struct database *database = store->database;
    bool continues = store->span && from_ns == store->span_to_ns;

    if (to_ns <= from_ns)
        return;
    if (continues)
        DATABASE_RUN(database, "UPDATE spans SET to_ns = ? WHERE id = ?", to_ns, store->span);
    if (!continues || !sqlite3_changes(database->handle))
        store->span = DATABASE_RUN(database, "INSERT INTO spans VALUES (NULL, ?, ?, ?)", store->run,
                                   from_ns, to_ns);
    store->span_to_ns = to_ns;
}

void store_add_warning(struct store *store, int64_t unix_ns, const char *text)
{
    struct database *database = store->database;
    sqlite3_stmt *insert = DATABASE_QUERY(database, "INSERT INTO warnings VALUES (NULL, ?, ?, ?)",
                                          store->run, unix_ns);

    database_bind_text(insert, 3, text);

    int64_t id = database_run(database, insert);
    DATABASE_RUN(database, "DELETE FROM warnings WHERE id <= ?", id - MAX_WARNINGS);
}

void store_add_loss(struct store *store, int64_t unix_ns, uint64_t count)
{
    DATABASE_RUN(store->database,
                 "INSERT INTO losses VALUES (?1, ?2) ON CONFLICT DO UPDATE SET count = count + ?2",
                 unix_ns, (int64_t)count);
}
