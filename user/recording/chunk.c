#include "recording/chunk.h"

#include <errno.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/table.h"
#include "recording/schema.h"

/* Most sums are of a few samples, so the weight shares a byte with the step to the stack. */
#define SMALL_WEIGHT_BITS 2
#define SMALL_WEIGHT_MASK 3U

/* A chunk spells out each thread once, and then refers to it by number. */
struct chunk_actor {
    uint64_t thread, tid;
};

struct actor_total {
    uint64_t number; /* counted from 1 */
    uint64_t weight;
};

struct stored_bytes bytes_of_column(sqlite3_stmt *statement, int column)
{
    const unsigned char *data = sqlite3_column_blob(statement, column);

    return (struct stored_bytes){data, data ? data + sqlite3_column_bytes(statement, column) : NULL,
                                 false};
}

struct stored_bytes bytes_of_out(const struct out *out)
{
    const unsigned char *data = (const unsigned char *)out->data;

    return (struct stored_bytes){data, data ? data + out->size_bytes : NULL, false};
}

void chunk_free(struct chunk *chunk)
{
    out_free(&chunk->threads);
    out_free(&chunk->body);
    *chunk = CHUNK_EMPTY;
}

static void end_thread(struct chunk *chunk, size_t body_bytes)
{
    if (!chunk->thread_weight)
        return;
    out_varint(&chunk->threads, chunk->thread - chunk->previous_thread);
    out_varint(&chunk->threads, chunk->thread_weight);
    out_varint(&chunk->threads, body_bytes);
    chunk->weight += chunk->thread_weight;
    chunk->previous_thread = chunk->thread;
    chunk->thread_offset = chunk->body.size_bytes;
    chunk->stack = chunk->thread_weight = 0;
}

void chunk_put_sum(struct chunk *chunk, uint64_t thread, uint64_t stack, uint64_t weight)
{
    bool is_small = weight <= SMALL_WEIGHT_MASK;

    if (thread != chunk->thread)
        end_thread(chunk, chunk->body.size_bytes - chunk->thread_offset);
    out_varint(&chunk->body, (stack - chunk->stack) << SMALL_WEIGHT_BITS | (is_small ? weight : 0));
    if (!is_small)
        out_varint(&chunk->body, weight);
    chunk->thread = thread;
    chunk->stack = stack;
    chunk->thread_weight += weight;
}

int chunk_end_sums(struct chunk *chunk)
{
    end_thread(chunk, chunk->body.size_bytes - chunk->thread_offset);
    return chunk->threads.error || chunk->body.error ? -ENOMEM : 0;
}

int chunk_compare_threads(const void *left, const void *right)
{
    return compare_u64(((const struct chunk_entry *)left)->thread,
                       ((const struct chunk_entry *)right)->thread);
}

static int put_totals(struct chunk *chunk, const struct table *actors)
{
    struct chunk_entry *totals = calloc(table_count(actors) + 1, sizeof(*totals));
    size_t count = 0;

    if (!totals)
        return -ENOMEM;
    for (struct table_cursor at = {0}; table_next(actors, &at); count++) {
        totals[count].thread = ((const struct chunk_actor *)at.key)->thread;
        totals[count].weight = ((const struct actor_total *)at.value)->weight;
    }
    qsort(totals, count, sizeof(*totals), chunk_compare_threads);
    for (size_t i = 0; i < count; i++) {
        if (totals[i].thread != chunk->thread)
            end_thread(chunk, 0);
        chunk->thread = totals[i].thread;
        chunk->thread_weight += totals[i].weight;
    }
    end_thread(chunk, 0);
    free(totals);
    return chunk->threads.error || chunk->body.error ? -ENOMEM : 0;
}

int chunk_put_samples(struct chunk *chunk, int64_t start_ns, const struct chunk_entry *samples,
                      size_t count)
{
    struct table *actors = table_new(sizeof(struct chunk_actor), sizeof(struct actor_total));
    uint64_t previous_us = 0, previous_weight = 0;
    int error = actors ? 0 : -ENOMEM;

    for (const struct chunk_entry *sample = samples; !error && sample < samples + count; sample++) {
        uint64_t offset_us = (uint64_t)(sample->unix_ns - start_ns) / NS_PER_US;
        struct actor_total *actor =
            table_insert(actors, &(struct chunk_actor){sample->thread, sample->tid});

        if (!actor) {
            error = -ENOMEM;
            break;
        }
        out_varint(&chunk->body, offset_us - previous_us);
        out_varint(&chunk->body, actor->number);
        if (!actor->number) {
            actor->number = table_count(actors);
            out_varint(&chunk->body, sample->thread);
            out_varint(&chunk->body, sample->tid);
        }
        out_varint(&chunk->body, sample->stack);
        out_varint(&chunk->body, (uint64_t)sample->cpu << 1 | (sample->weight != previous_weight));
        if (sample->weight != previous_weight)
            out_varint(&chunk->body, sample->weight);
        actor->weight += sample->weight;
        previous_us = offset_us;
        previous_weight = sample->weight;
    }
    if (!error)
        error = put_totals(chunk, actors);
    table_free(actors);
    return error;
}

static bool take_thread(struct chunk_cursor *cursor, uint64_t *body_bytes)
{
    if (cursor->threads.at == cursor->threads.end)
        return false;
    cursor->entry.thread += take_varint(&cursor->threads);
    cursor->entry.weight = take_varint(&cursor->threads);
    *body_bytes = take_varint(&cursor->threads);
    return !cursor->threads.is_damaged;
}

bool chunk_next_thread(struct chunk_cursor *cursor)
{
    uint64_t body_bytes;

    return take_thread(cursor, &body_bytes);
}

static bool next_sum(struct chunk_cursor *cursor)
{
    struct stored_bytes *body = &cursor->body;

    if (!cursor->thread_end || body->at >= cursor->thread_end) {
        uint64_t body_bytes;

        if (!take_thread(cursor, &body_bytes))
            return false;
        if (!body_bytes || body_bytes > (uint64_t)(body->end - body->at)) {
            body->is_damaged = true;
            return false;
        }
        cursor->thread_end = body->at + body_bytes;
        cursor->entry.stack = 0;
    }

    uint64_t code = take_varint(body);
    cursor->entry.stack += code >> SMALL_WEIGHT_BITS;
    cursor->entry.weight = code & SMALL_WEIGHT_MASK ? code & SMALL_WEIGHT_MASK : take_varint(body);
    return !body->is_damaged;
}

static const struct chunk_actor *take_actor(struct chunk_cursor *cursor)
{
    uint64_t number = take_varint(&cursor->body);

    if (number > cursor->actor_count) {
        cursor->body.is_damaged = true;
        return NULL;
    }
    if (number)
        return &cursor->actors[number - 1];
    if (ARRAY_RESERVE(cursor->actors, cursor->actor_capacity, cursor->actor_count + 1)) {
        cursor->is_out_of_memory = true;
        return NULL;
    }

    struct chunk_actor *actor = &cursor->actors[cursor->actor_count++];
    actor->thread = take_varint(&cursor->body);
    actor->tid = take_varint(&cursor->body);
    return actor;
}

static bool next_sample(struct chunk_cursor *cursor)
{
    struct stored_bytes *body = &cursor->body;
    struct chunk_entry *entry = &cursor->entry;

    if (body->at == body->end)
        return false;
    if (!cursor->actor_count)
        entry->unix_ns = cursor->start_ns;

    uint64_t step_us = min_u64(take_varint(body), MINUTE_NS / NS_PER_US);
    const struct chunk_actor *actor = take_actor(cursor);
    if (!actor)
        return false;
    entry->unix_ns += (int64_t)(step_us * NS_PER_US);
    entry->thread = actor->thread;
    entry->tid = (uint32_t)actor->tid;
    entry->stack = take_varint(body);

    uint64_t code = take_varint(body);
    entry->cpu = (uint32_t)(code >> 1);
    if (code & 1)
        entry->weight = take_varint(body);
    body->is_damaged |= entry->unix_ns - cursor->start_ns >= MINUTE_NS;
    return !body->is_damaged;
}

bool chunk_next(struct chunk_cursor *cursor)
{
    return cursor->has_single_samples ? next_sample(cursor) : next_sum(cursor);
}

void chunk_skip_thread(struct chunk_cursor *cursor)
{
    if (cursor->thread_end)
        cursor->body.at = cursor->thread_end;
}

int chunk_cursor_end(struct chunk_cursor *cursor)
{
    free(cursor->actors);
    cursor->actors = NULL;
    if (cursor->is_out_of_memory)
        return SQLITE_NOMEM;
    return cursor->threads.is_damaged || cursor->body.is_damaged ? SQLITE_CORRUPT : 0;
}
