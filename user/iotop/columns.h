/* Everything that can be said of a row: for sorting, for tables, and as fields of JSON and CSV. */
#pragma once

#include "iotop/view.h"

enum unit {
    UNIT_BYTES,    /* shown per second */
    UNIT_COUNT,    /* shown per second */
    UNIT_SIZE,     /* bytes, never per second */
    UNIT_NUMBER,   /* shown whole */
    UNIT_DURATION, /* a mean or a percentile */
    UNIT_SHARE,    /* a time, shown as a share of the interval */
    UNIT_KIND,
    UNIT_USER,
    UNIT_HISTORY,
    UNIT_NAME,
};

enum column_id {
    COLUMN_PID,
    COLUMN_TID,
    COLUMN_PROCESSES,
    COLUMN_USER,
    COLUMN_READ_BYTES,
    COLUMN_WRITE_BYTES,
    COLUMN_READS,
    COLUMN_WRITES,
    COLUMN_KIND,
    COLUMN_FILE,
    COLUMN_SOCKET,
    COLUMN_PIPE,
    COLUMN_TTY,
    COLUMN_OTHER,
    COLUMN_DISK_READ_BYTES,
    COLUMN_DISK_WRITE_BYTES,
    COLUMN_CANCELLED,
    COLUMN_DISK_READS,
    COLUMN_DISK_WRITES,
    COLUMN_LATENCY,
    COLUMN_P99,
    COLUMN_SYNCS,
    COLUMN_SYNC_LATENCY,
    COLUMN_FAULTS,
    COLUMN_WAIT,
    COLUMN_LIFE_READ,
    COLUMN_LIFE_WRITE,
    COLUMN_LIFE_DISK_READ,
    COLUMN_LIFE_DISK_WRITE,
    COLUMN_IO,
    COLUMN_NAME,
    COLUMN_COUNT,
};

enum column_flag {
    IS_FIELD = 1 << 0, /* a plain number in JSON and CSV */
    IN_TEXT = 1 << 1,  /* batch text shows it unasked */
    IS_LIFETIME = 1 << 2,
};

struct column {
    const char *name, *title;
    enum unit unit;
    unsigned views; /* a bit for each enum view_kind that has it */
    unsigned flags;
    int rank; /* a narrow screen drops the highest first */
};

extern const struct column columns[COLUMN_COUNT];

/* By name or title, in either case and with - or _. Gives COLUMN_COUNT if there is none. */
enum column_id column_find(const char *name);
bool column_applies(enum column_id id, enum view_kind kind, bool has_lifetime);
/* Whether `stacksample record` keeps it. */
bool column_is_recorded(enum column_id id, enum view_kind kind);
const char *column_title(enum column_id id, enum view_kind kind);
/* Whether it sorts from the least up, as IDs and names do. */
bool column_ascends(enum column_id id);

/* The value of a column that is a function of a tally alone; 0 for the others. */
uint64_t column_of_tally(enum column_id id, const struct tally *tally);
uint64_t column_of_row(enum column_id id, const struct io_row *row, bool is_total);
/* A line of /proc/PID/io as it was at the start, plus what we have counted since. */
uint64_t row_lifetime(const struct io_row *row, enum proc_io_field field);
/* The type with the most bytes, or IO_TYPE_COUNT if there were no calls. */
enum io_type tally_main_type(const struct tally *tally);
