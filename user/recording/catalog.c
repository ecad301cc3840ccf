#include <stdlib.h>

#include "core/array.h"
#include "core/intern.h"
#include "core/table.h"
#include "recording/reader.h"

/* The kernel cuts names to this. */
#define COMM_LENGTH 15
/* Ids are dense, so they share entries, which keeps the tables within the CPU's cache. */
#define IDS_PER_ENTRY 64

struct catalog_thread {
    uint64_t process_id;
    const struct recording_process *process; /* read when it is first wanted */
    uint32_t name;
    uint32_t verdict_query;
    bool verdict;
};

struct recording_catalog {
    struct database *database;
    struct stacks *stacks;
    struct intern *copies; /* strings and processes, which need to stay in place */
    struct table *frames, *stack_numbers, *threads, *names;
    uint32_t *path;
    size_t path_capacity;
    uint32_t query_number;
};

struct recording_catalog *catalog_new(struct database *database)
{
    struct recording_catalog *catalog = malloc(sizeof(*catalog));

    if (!catalog)
        return NULL;
    *catalog = (struct recording_catalog){
        .database = database,
        .stacks = stacks_new(),
        .copies = intern_new(),
        .frames = table_new(sizeof(uint64_t), IDS_PER_ENTRY * sizeof(uint32_t)),
        .stack_numbers = table_new(sizeof(uint64_t), IDS_PER_ENTRY * sizeof(uint32_t)),
        .threads = table_new(sizeof(uint64_t), sizeof(struct catalog_thread)),
        .names = table_new(sizeof(uint64_t), sizeof(struct catalog_name)),
        .query_number = 1,
    };
    if (catalog->stacks && catalog->copies && catalog->frames && catalog->stack_numbers &&
        catalog->threads && catalog->names)
        return catalog;
    catalog_free(catalog);
    return NULL;
}

void catalog_free(struct recording_catalog *catalog)
{
    if (!catalog)
        return;
    stacks_free(catalog->stacks);
    intern_free(catalog->copies);
    table_free(catalog->frames);
    table_free(catalog->stack_numbers);
    table_free(catalog->threads);
    table_free(catalog->names);
    free(catalog->path);
    free(catalog);
}

struct stacks *catalog_stacks(const struct recording_catalog *catalog)
{
    return catalog->stacks;
}

size_t catalog_memory_bytes(const struct recording_catalog *catalog)
{
    return stacks_memory_bytes(catalog->stacks) + intern_memory_bytes(catalog->copies) +
           table_count(catalog->threads) * 2 * sizeof(struct catalog_thread);
}

static uint32_t checked(struct recording_catalog *catalog, uint32_t number)
{
    if (!number)
        database_fail(catalog->database, SQLITE_NOMEM);
    return number;
}

static void *entry_for(struct recording_catalog *catalog, struct table *table, uint64_t id)
{
    void *entry = table_insert(table, &id);

    checked(catalog, entry != NULL);
    return entry;
}

static uint32_t *number_for(struct recording_catalog *catalog, struct table *table, uint64_t id)
{
    uint32_t *numbers = entry_for(catalog, table, id / IDS_PER_ENTRY);

    return numbers ? &numbers[id % IDS_PER_ENTRY] : NULL;
}

/* The one row that a chunk or another row refers to, or NULL. */
static sqlite3_stmt *fetch(struct recording_catalog *catalog, const char *sql, uint64_t id)
{
    sqlite3_stmt *row = DATABASE_QUERY(catalog->database, sql, (int64_t)id);

    if (database_next(catalog->database, row))
        return row;
    database_fail(catalog->database, SQLITE_CORRUPT);
    return NULL;
}

const char *catalog_text(struct recording_catalog *catalog, const char *text)
{
    return intern_get(catalog->copies, checked(catalog, intern_string(catalog->copies, text)),
                      NULL);
}

static uint32_t frame_number(struct recording_catalog *catalog, uint64_t id)
{
    uint32_t *number = number_for(catalog, catalog->frames, id);

    if (!number || *number)
        return number ? *number : 0;

    sqlite3_stmt *row =
        fetch(catalog,
              catalog->database->version < 2
                  ? "SELECT kind, name, module, 0, 0, '', '', '' FROM frames WHERE id = ?"
                  : "SELECT kind, name, module, line, address, runtime, build_id, file FROM frames "
                    "WHERE id = ?",
              id);
    if (row) {
        unsigned kind = (unsigned)sqlite3_column_int(row, 0);
        struct frame_text frame = {
            .kind = kind < FRAME_KIND_COUNT ? kind : FRAME_USER,
            .function = database_text(row, 1),
            .module = database_text(row, 2),
            .line = (uint32_t)sqlite3_column_int64(row, 3),
            .address = (uint64_t)sqlite3_column_int64(row, 4),
            .runtime = database_text(row, 5),
            .build_id = database_text(row, 6),
            .file = database_text(row, 7),
        };

        *number = checked(catalog, stacks_add_frame_text(catalog->stacks, &frame));
    }
    return *number;
}

uint32_t catalog_stack(struct recording_catalog *catalog, uint64_t stack)
{
    uint32_t *number = number_for(catalog, catalog->stack_numbers, stack);
    size_t depth = 0;

    if (!number || *number)
        return number ? *number : 0;

    sqlite3_stmt *row = fetch(catalog, "SELECT frames FROM stacks WHERE id = ?", stack);
    if (!row)
        return 0;
    for (struct stored_bytes bytes = bytes_of_column(row, 0); bytes.at != bytes.end; depth++) {
        if (!checked(catalog, !ARRAY_RESERVE(catalog->path, catalog->path_capacity, depth + 1)))
            return 0;
        catalog->path[depth] = frame_number(catalog, take_varint(&bytes));
        if (!catalog->path[depth])
            return 0;
    }
    *number = checked(catalog, stacks_add_stack(catalog->stacks, catalog->path, depth));
    return *number;
}

static struct catalog_thread *find_thread(struct recording_catalog *catalog, uint64_t id)
{
    struct catalog_thread *thread = entry_for(catalog, catalog->threads, id);

    if (!thread || thread->name)
        return thread;

    sqlite3_stmt *row = fetch(catalog, "SELECT process, name FROM threads WHERE id = ?", id);
    if (!row)
        return NULL;
    thread->process_id = (uint64_t)sqlite3_column_int64(row, 0);
    thread->name = checked(catalog, stacks_add_name(catalog->stacks, database_text(row, 1)));
    return thread;
}

uint32_t catalog_thread_name(struct recording_catalog *catalog, uint64_t thread)
{
    const struct catalog_thread *found = find_thread(catalog, thread);

    return found ? found->name : 0;
}

static const struct recording_process *read_process(struct recording_catalog *catalog, uint64_t id)
{
    sqlite3_stmt *row =
        fetch(catalog,
              catalog->database->version < 2
                  ? "SELECT pid, comm, cmdline, cgroup, 0 FROM processes WHERE id = ?"
                  : "SELECT pid, comm, cmdline, cgroup, uid FROM processes WHERE id = ?",
              id);
    struct recording_process process;

    if (!row)
        return NULL;
    memset(&process, 0, sizeof(process));
    process.id = id;
    process.pid = (uint32_t)sqlite3_column_int64(row, 0);
    process.uid = (uint32_t)sqlite3_column_int64(row, 4);
    process.comm = catalog_text(catalog, database_text(row, 1));
    process.cmdline = catalog_text(catalog, database_text(row, 2));
    process.cgroup = catalog_text(catalog, database_text(row, 3));

    uint32_t copy = checked(catalog, intern_bytes(catalog->copies, &process, sizeof(process)));
    return catalog->database->error ? NULL : intern_get(catalog->copies, copy, NULL);
}

const struct recording_process *catalog_process(struct recording_catalog *catalog, uint64_t thread)
{
    static const struct recording_process unknown = {.comm = "", .cmdline = "", .cgroup = ""};
    struct catalog_thread *found = find_thread(catalog, thread);

    if (found && !found->process)
        found->process = read_process(catalog, found->process_id);
    return found && found->process ? found->process : &unknown;
}

struct catalog_name catalog_name(struct recording_catalog *catalog, uint64_t id)
{
    struct catalog_name *name = entry_for(catalog, catalog->names, id);
    sqlite3_stmt *row = name && !name->text
                            ? fetch(catalog, "SELECT text, kind FROM names WHERE id = ?", id)
                            : NULL;

    if (row)
        *name = (struct catalog_name){catalog_text(catalog, database_text(row, 0)),
                                      (unsigned)sqlite3_column_int(row, 1)};
    return name && name->text ? *name : (struct catalog_name){.text = ""};
}

bool query_has_filter(const struct recording_query *query)
{
    return query->pid_count || query->process || query->comm || query->cgroup;
}

static bool is_called(const char *name, const char *wanted)
{
    return strlen(name) == COMM_LENGTH ? !strncmp(name, wanted, COMM_LENGTH)
                                       : !strcmp(name, wanted);
}

static bool matches(const struct recording_query *query, const struct recording_process *process,
                    const char *thread_name)
{
    bool has_pid = !query->pid_count;

    for (size_t i = 0; i < query->pid_count; i++)
        has_pid |= (uint32_t)query->pids[i] == process->pid;
    return has_pid && (!query->process || query->process == process->id) &&
           (!query->comm || is_called(process->comm, query->comm) ||
            is_called(thread_name, query->comm)) &&
           (!query->cgroup || strstr(process->cgroup, query->cgroup));
}

bool catalog_matches(struct recording_catalog *catalog, const struct recording_query *query,
                     uint64_t thread)
{
    if (!query_has_filter(query))
        return true;

    struct catalog_thread *found = find_thread(catalog, thread);
    if (found && found->verdict_query != catalog->query_number) {
        found->verdict = matches(query, catalog_process(catalog, thread),
                                 stacks_name(catalog->stacks, found->name));
        found->verdict_query = catalog->query_number;
    }
    return found && found->verdict;
}

void catalog_start_query(struct recording_catalog *catalog)
{
    catalog->query_number++;
}
