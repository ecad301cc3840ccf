#include "recording/schema.h"

#define QUOTE(text) #text
#define NUMBER(macro) QUOTE(macro)

/* AUTOINCREMENT never gives an id twice, so what a reader has cached stays true. */
/* clang-format off */
const char schema_first_sql[] =
    "PRAGMA auto_vacuum = INCREMENTAL;"
    "PRAGMA application_id = " NUMBER(SCHEMA_APPLICATION_ID) ";"
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID;"
    "CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, modes INTEGER, hertz INTEGER,"
    " user_only INTEGER, kernel_only INTEGER, host TEXT);"
    "CREATE TABLE spans (id INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER, from_ns INTEGER,"
    " to_ns INTEGER);"
    "CREATE TABLE warnings (id INTEGER PRIMARY KEY, run INTEGER, unix_ns INTEGER, text TEXT);"
    "CREATE TABLE losses (unix_ns INTEGER PRIMARY KEY, count INTEGER);"
    "CREATE TABLE frames (id INTEGER PRIMARY KEY AUTOINCREMENT, hash INTEGER, kind INTEGER,"
    " name TEXT, module TEXT);"
    "CREATE INDEX frames_by_hash ON frames (hash);"
    "CREATE TABLE stacks (id INTEGER PRIMARY KEY AUTOINCREMENT, hash INTEGER, frames BLOB);"
    "CREATE INDEX stacks_by_hash ON stacks (hash);"
    "CREATE TABLE processes (id INTEGER PRIMARY KEY AUTOINCREMENT, hash INTEGER, pid INTEGER,"
    " comm TEXT, cmdline TEXT, cgroup TEXT);"
    "CREATE INDEX processes_by_hash ON processes (hash);"
    "CREATE TABLE threads (id INTEGER PRIMARY KEY AUTOINCREMENT, process INTEGER, name TEXT);"
    "CREATE INDEX threads_by_process ON threads (process, name);"
    "CREATE TABLE chunks (id INTEGER PRIMARY KEY AUTOINCREMENT, level INTEGER, start_ns INTEGER,"
    " mode INTEGER, state INTEGER, has_samples INTEGER, is_unsent INTEGER, from_ns INTEGER,"
    " to_ns INTEGER, unit_ns INTEGER, weight INTEGER, size INTEGER, threads BLOB);"
    "CREATE INDEX chunks_by_time ON chunks (level, start_ns, mode);"
    "CREATE INDEX chunks_not_summed ON chunks (level, start_ns, mode) WHERE state != 1;"
    "CREATE INDEX chunks_unsent ON chunks (start_ns, mode) WHERE is_unsent;"
    "CREATE TABLE bodies (chunk INTEGER PRIMARY KEY, body BLOB);";

/* It rewrites no row, so it takes a moment and a few pages however large the file is. */
const char schema_second_sql[] =
    "PRAGMA user_version = 2;"
    "ALTER TABLE runs ADD has_usage INTEGER DEFAULT 0;"
    "ALTER TABLE runs ADD has_requests INTEGER DEFAULT 0;"
    "ALTER TABLE frames ADD line INTEGER DEFAULT 0;"
    "ALTER TABLE frames ADD address INTEGER DEFAULT 0;"
    "ALTER TABLE frames ADD runtime TEXT DEFAULT '';"
    "ALTER TABLE frames ADD build_id TEXT DEFAULT '';"
    "ALTER TABLE frames ADD file TEXT DEFAULT '';"
    "ALTER TABLE processes ADD uid INTEGER;"
    "CREATE TABLE names (id INTEGER PRIMARY KEY AUTOINCREMENT, hash INTEGER, kind INTEGER,"
    " text TEXT);"
    "CREATE INDEX names_by_hash ON names (hash);"
    "CREATE TABLE residents (unix_ns INTEGER PRIMARY KEY, body BLOB);"
    "CREATE TABLE kills (unix_ns INTEGER PRIMARY KEY, thread INTEGER, resident_bytes INTEGER);"
    "CREATE TABLE requests (id INTEGER PRIMARY KEY, thread INTEGER, label INTEGER, size INTEGER,"
    " head BLOB);"
    "CREATE TABLE explanations (id INTEGER PRIMARY KEY, stacks BLOB, body BLOB);";
/* clang-format on */
