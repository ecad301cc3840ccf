/*
 * The bytes of a chunk: `threads`, a total for each thread, and a `body` of single samples or of
 * sums by thread and stack. Decoding never reads past the end, and marks the bytes as damaged.
 */
#pragma once

#include <sqlite3.h>

#include "core/out.h"

/* Threads and stacks are ids in the file. A weight is a number of the chunk's `unit_ns`. */
struct chunk_entry {
    uint64_t thread, stack, weight;
    /* Only for single samples. The time is when a wait began, or when a CPU was sampled. */
    int64_t unix_ns;
    uint32_t tid, cpu;
};

/* For qsort. */
int chunk_compare_threads(const void *left, const void *right);

struct stored_bytes {
    const unsigned char *at, *end;
    bool is_damaged;
};

struct stored_bytes bytes_of_column(sqlite3_stmt *statement, int column);
struct stored_bytes bytes_of_out(const struct out *out);

static inline void out_varint(struct out *out, uint64_t value)
{
    char *at = out_reserve(out, 10);

    if (!at)
        return;
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    out_commit(out, at);
}

static inline uint64_t take_varint(struct stored_bytes *bytes)
{
    uint64_t value = 0;

    for (unsigned shift = 0; bytes->at < bytes->end && shift < 64; shift += 7) {
        unsigned char byte = *bytes->at++;

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    bytes->is_damaged = true;
    bytes->at = bytes->end;
    return 0;
}

/* A chunk being written. Start it as CHUNK_EMPTY. */
struct chunk {
    struct out threads, body;
    uint64_t weight;

    uint64_t thread, previous_thread, stack, thread_weight;
    size_t thread_offset;
};

#define CHUNK_EMPTY ((struct chunk){.threads = OUT_MEMORY, .body = OUT_MEMORY})

void chunk_free(struct chunk *chunk);
/* The samples are in order of time, in the minute that starts at `start_ns`. 0 or -ENOMEM. */
int chunk_put_samples(struct chunk *chunk, int64_t start_ns, const struct chunk_entry *samples,
                      size_t count);
/* Sums come in rising order of thread, then stack, and have some weight. */
void chunk_put_sum(struct chunk *chunk, uint64_t thread, uint64_t stack, uint64_t weight);
/* Returns 0 or -ENOMEM. */
int chunk_end_sums(struct chunk *chunk);

/* Reads a chunk. Set the first four fields and zero the rest. */
struct chunk_cursor {
    struct stored_bytes threads, body;
    int64_t start_ns;
    bool has_single_samples;

    struct chunk_entry entry;
    const unsigned char *thread_end;
    struct chunk_actor *actors;
    size_t actor_count, actor_capacity;
    bool is_out_of_memory;
};

/* Moves to the next thread's total, which leaves `entry.stack` meaningless. */
bool chunk_next_thread(struct chunk_cursor *cursor);
/* Moves to the next sample or sum. */
bool chunk_next(struct chunk_cursor *cursor);
/* Passes over the current thread's other sums. It does nothing to single samples. */
void chunk_skip_thread(struct chunk_cursor *cursor);
/* Frees the cursor's memory. Returns 0, SQLITE_CORRUPT or SQLITE_NOMEM. */
int chunk_cursor_end(struct chunk_cursor *cursor);
