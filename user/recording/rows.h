/* Chunks as rows of the file. A failure is left in the database. */
#pragma once

#include "profile/sample.h"
#include "profile/stacks.h"
#include "recording/chunk.h"
#include "recording/database.h"
#include "recording/schema.h"

struct chunk_row {
    int64_t id;
    int level;
    unsigned mode; /* or an enum counter_layer */
    enum chunk_state state;
    bool has_samples; /* for a minute: its single samples are still in the file */
    int64_t start_ns; /* of its period */
    int64_t from_ns, to_ns;
    uint64_t unit_ns, weight;
    sqlite3_stmt *statement;
};

#define SELECT_CHUNKS                                                                              \
    "SELECT id, level, mode, state, has_samples, start_ns, from_ns, to_ns, unit_ns, weight,"       \
    " threads FROM chunks "

#define CHUNKS_IN_RANGE "WHERE level = ? AND start_ns >= ? AND start_ns < ? AND mode = ?"

/* Steps a query that starts with SELECT_CHUNKS. */
bool row_next(struct database *database, sqlite3_stmt *statement, struct chunk_row *row);
/* For chunk_next_thread(). */
struct chunk_cursor row_open_totals(const struct chunk_row *row);
/* For chunk_next(). Only one body is open at a time. */
struct chunk_cursor row_open_body(struct database *database, const struct chunk_row *row);
void row_close(struct database *database, struct chunk_cursor *cursor);

/* Takes from `row` its level, mode, times and unit. */
void row_insert(struct database *database, const struct chunk_row *row, const struct chunk *chunk,
                bool is_unsent);

static inline int64_t row_sample_end_ns(const struct chunk_row *row,
                                        const struct chunk_entry *sample)
{
    if (layer_has_instants(row->mode))
        return sample->unix_ns + 1;
    return sample->unix_ns + (int64_t)min_u64(sample->weight * row->unit_ns, MINUTE_NS);
}
