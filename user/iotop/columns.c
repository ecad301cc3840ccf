#include "iotop/columns.h"

#include <ctype.h>

#define PIDS (1U << BY_PROCESS | 1U << BY_THREAD)
#define GROUPS (1U << BY_COMMAND | 1U << BY_USER | 1U << BY_CGROUP)
#define TASKS (PIDS | GROUPS)
#define FILES (1U << BY_FILE)
#define DEVICES (1U << BY_DEVICE)
#define ALL (TASKS | FILES | DEVICES)
#define SHOWN (IS_FIELD | IN_TEXT)
#define LIFE (IS_LIFETIME | IN_TEXT)

/* clang-format off */
const struct column columns[COLUMN_COUNT] = {
    [COLUMN_PID] = {"pid", "PID", UNIT_NUMBER, PIDS | FILES, IN_TEXT, 1},
    [COLUMN_TID] = {"tid", "TID", UNIT_NUMBER, 1U << BY_THREAD, IN_TEXT, 0},
    [COLUMN_PROCESSES] = {"processes", "PROCS", UNIT_NUMBER, GROUPS, IN_TEXT, 1},
    [COLUMN_USER] = {"user", "USER", UNIT_USER, PIDS, IN_TEXT, 7},
    [COLUMN_READ_BYTES] = {"read_bytes", "READ", UNIT_BYTES, ALL, SHOWN, 0},
    [COLUMN_WRITE_BYTES] = {"write_bytes", "WRITE", UNIT_BYTES, ALL, SHOWN, 0},
    [COLUMN_READS] = {"reads", "READS", UNIT_COUNT, ALL, SHOWN, 12},
    [COLUMN_WRITES] = {"writes", "WRITES", UNIT_COUNT, ALL, SHOWN, 12},
    [COLUMN_KIND] = {"kind", "KIND", UNIT_KIND, TASKS, IN_TEXT, 4},
    [COLUMN_FILE] = {"file", "FILE", UNIT_BYTES, TASKS, 0, 16},
    [COLUMN_SOCKET] = {"socket", "SOCKET", UNIT_BYTES, TASKS, 0, 16},
    [COLUMN_PIPE] = {"pipe", "PIPE", UNIT_BYTES, TASKS, 0, 16},
    [COLUMN_TTY] = {"tty", "TTY", UNIT_BYTES, TASKS, 0, 16},
    [COLUMN_OTHER] = {"other", "OTHER", UNIT_BYTES, TASKS, 0, 16},
    [COLUMN_DISK_READ_BYTES] = {"disk_read_bytes", "DISK-R", UNIT_BYTES, ALL, SHOWN, 2},
    [COLUMN_DISK_WRITE_BYTES] = {"disk_write_bytes", "DISK-W", UNIT_BYTES, ALL, SHOWN, 2},
    [COLUMN_CANCELLED] = {"cancelled_write_bytes", "CANCEL", UNIT_BYTES, TASKS, SHOWN, 13},
    [COLUMN_DISK_READS] = {"disk_reads", "REQ-R", UNIT_COUNT, TASKS | DEVICES, IS_FIELD, 14},
    [COLUMN_DISK_WRITES] = {"disk_writes", "REQ-W", UNIT_COUNT, TASKS | DEVICES, IS_FIELD, 14},
    [COLUMN_LATENCY] = {"latency_mean_ns", "LATENCY", UNIT_DURATION, TASKS | DEVICES, SHOWN, 8},
    [COLUMN_P99] = {"latency_p99_ns", "P99", UNIT_DURATION, TASKS | DEVICES, SHOWN, 9},
    [COLUMN_SYNCS] = {"syncs", "SYNCS", UNIT_COUNT, ALL, SHOWN, 10},
    [COLUMN_SYNC_LATENCY] = {"sync_mean_ns", "SYNC-LAT", UNIT_DURATION, ALL, SHOWN, 11},
    [COLUMN_FAULTS] = {"major_faults", "FAULTS", UNIT_COUNT, TASKS, IS_FIELD, 15},
    [COLUMN_WAIT] = {"io_wait_ns", "WAIT", UNIT_SHARE, TASKS, SHOWN, 5},
    [COLUMN_LIFE_READ] = {"lifetime_read_bytes", "LIFE-R", UNIT_SIZE, TASKS, LIFE, 1},
    [COLUMN_LIFE_WRITE] = {"lifetime_write_bytes", "LIFE-W", UNIT_SIZE, TASKS, LIFE, 1},
    [COLUMN_LIFE_DISK_READ] = {"lifetime_disk_read_bytes", "LIFE-DR", UNIT_SIZE, TASKS, LIFE, 3},
    [COLUMN_LIFE_DISK_WRITE] = {"lifetime_disk_write_bytes", "LIFE-DW", UNIT_SIZE, TASKS, LIFE, 3},
    [COLUMN_IO] = {"io", "HISTORY", UNIT_HISTORY, ALL, 0, 6},
    [COLUMN_NAME] = {"name", "COMMAND", UNIT_NAME, ALL, IN_TEXT, 0},
};
/* clang-format on */

static int plain(char c)
{
    return c == '-' ? '_' : tolower((unsigned char)c);
}

static bool is_spelling(const char *given, const char *name)
{
    for (; plain(*given) == plain(*name); given++, name++)
        if (!*given)
            return true;
    return false;
}

enum column_id column_find(const char *name)
{
    static const struct {
        const char *name;
        enum column_id id;
    } others[] = {
        {"disk_read", COLUMN_DISK_READ_BYTES},
        {"disk_write", COLUMN_DISK_WRITE_BYTES},
        {"comm", COLUMN_NAME},
        {"cmdline", COLUMN_NAME},
        {"cgroup", COLUMN_NAME},
        {"path", COLUMN_NAME},
        {"device", COLUMN_NAME},
    };

    for (int id = 0; id < COLUMN_COUNT; id++)
        if (is_spelling(name, columns[id].name) || is_spelling(name, columns[id].title))
            return id;
    for (size_t i = 0; i < sizeof(others) / sizeof(others[0]); i++)
        if (is_spelling(name, others[i].name))
            return others[i].id;
    return COLUMN_COUNT;
}

bool column_applies(enum column_id id, enum view_kind kind, bool has_lifetime)
{
    return columns[id].views >> kind & 1 && (has_lifetime || !(columns[id].flags & IS_LIFETIME));
}

bool column_is_recorded(enum column_id id, enum view_kind kind)
{
    switch (id) {
    case COLUMN_PID ... COLUMN_USER:
    case COLUMN_DISK_READ_BYTES ... COLUMN_CANCELLED:
    case COLUMN_FAULTS:
    case COLUMN_WAIT:
    case COLUMN_IO:
    case COLUMN_NAME:
        return true;
    case COLUMN_DISK_READS ... COLUMN_LATENCY:
        return kind == BY_DEVICE;
    default:
        return false;
    }
}

const char *column_title(enum column_id id, enum view_kind kind)
{
    static const char *const names[VIEW_KIND_COUNT] = {
        [BY_USER] = "USER", [BY_CGROUP] = "CGROUP", [BY_FILE] = "PATH", [BY_DEVICE] = "DEVICE"};

    return id == COLUMN_NAME && names[kind] ? names[kind] : columns[id].title;
}

bool column_ascends(enum column_id id)
{
    return id == COLUMN_PID || id == COLUMN_TID || id == COLUMN_USER || id == COLUMN_KIND ||
           id == COLUMN_NAME;
}

enum io_type tally_main_type(const struct tally *tally)
{
    enum io_type most = IO_TYPE_COUNT;

    for (int type = 0; type < IO_TYPE_COUNT; type++)
        if ((tally->counts.of[COUNT_CALLS(type, IO_READ)] ||
             tally->counts.of[COUNT_CALLS(type, IO_WRITE)]) &&
            (most == IO_TYPE_COUNT ||
             tally_type_bytes(tally, type) > tally_type_bytes(tally, most)))
            most = type;
    return most;
}

static uint64_t mean(uint64_t sum, uint64_t count)
{
    return count ? sum / count : 0;
}

uint64_t column_of_tally(enum column_id id, const struct tally *tally)
{
    static const uint8_t counters[COLUMN_COUNT] = {
        [COLUMN_DISK_READ_BYTES] = COUNT_DISK_READ_BYTES,
        [COLUMN_DISK_WRITE_BYTES] = COUNT_DISK_WRITE_BYTES,
        [COLUMN_CANCELLED] = COUNT_CANCELLED_BYTES,
        [COLUMN_DISK_READS] = COUNT_DISK_READS,
        [COLUMN_DISK_WRITES] = COUNT_DISK_WRITES,
        [COLUMN_SYNCS] = COUNT_SYNCS,
        [COLUMN_FAULTS] = COUNT_MAJOR_FAULTS,
        [COLUMN_WAIT] = COUNT_IO_WAIT_NS,
    };

    switch (id) {
    case COLUMN_READ_BYTES:
    case COLUMN_WRITE_BYTES:
        return tally_bytes(tally, id == COLUMN_READ_BYTES ? IO_READ : IO_WRITE);
    case COLUMN_READS:
    case COLUMN_WRITES:
        return tally_calls(tally, id == COLUMN_READS ? IO_READ : IO_WRITE);
    case COLUMN_KIND:
        return tally_main_type(tally);
    case COLUMN_FILE ... COLUMN_OTHER:
        return tally_type_bytes(tally, id - COLUMN_FILE);
    case COLUMN_LATENCY:
        return mean(tally->latency.sum, tally->latency.count);
    case COLUMN_P99:
        return histogram_percentile(&tally->latency, 99);
    case COLUMN_SYNC_LATENCY:
        return mean(tally->counts.of[COUNT_SYNC_NS], tally->counts.of[COUNT_TIMED_SYNCS]);
    case COLUMN_IO:
        return tally_weight(tally);
    default:
        return counters[id] ? tally->counts.of[counters[id]] : 0;
    }
}

uint64_t row_lifetime(const struct io_row *row, enum proc_io_field field)
{
    static const enum column_id since[PROC_IO_FIELD_COUNT] = {
        COLUMN_READ_BYTES,      COLUMN_WRITE_BYTES,      COLUMN_READS,     COLUMN_WRITES,
        COLUMN_DISK_READ_BYTES, COLUMN_DISK_WRITE_BYTES, COLUMN_CANCELLED,
    };

    return (row->before ? row->before->of[field] : 0) + column_of_tally(since[field], &row->total);
}

uint64_t column_of_row(enum column_id id, const struct io_row *row, bool is_total)
{
    switch (id) {
    case COLUMN_PID:
        return row->pid;
    case COLUMN_TID:
        return row->tid;
    case COLUMN_PROCESSES:
        return row->processes + row_tally(row, is_total)->exits;
    case COLUMN_LIFE_READ:
        return row_lifetime(row, PROC_READ_BYTES);
    case COLUMN_LIFE_WRITE:
        return row_lifetime(row, PROC_WRITE_BYTES);
    case COLUMN_LIFE_DISK_READ:
        return row_lifetime(row, PROC_DISK_READ_BYTES);
    case COLUMN_LIFE_DISK_WRITE:
        return row_lifetime(row, PROC_DISK_WRITE_BYTES);
    default:
        return column_of_tally(id, row_tally(row, is_total));
    }
}
