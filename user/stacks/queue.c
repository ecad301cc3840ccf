#include "stacks/queue.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "core/clock.h"
#include "core/util.h"

#define BLOCK_BYTES (64 * KIB)

/* An entry of no size ends it. */
struct queue_block {
    struct queue_block *next;
    size_t capacity_bytes;
    char data[];
};

struct queue_end {
    struct queue_block *block;
    size_t offset;
    uint64_t total_bytes;
};

struct queue {
    struct queue_end writer, reader;
    uint64_t fetched_bytes;
    size_t wake_bytes;

    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t has_changed;
    uint64_t published_bytes, consumed_bytes, full_bytes;
    struct queue_block *spare;
    bool is_closed;
};

static struct queue_block *take_block(struct queue *queue, size_t size_bytes)
{
    size_t capacity_bytes = max_u64(BLOCK_BYTES, size_bytes + sizeof(struct queue_entry));

    pthread_mutex_lock(&queue->lock);

    struct queue_block *block = capacity_bytes == BLOCK_BYTES ? queue->spare : NULL;
    if (block)
        queue->spare = NULL;
    pthread_mutex_unlock(&queue->lock);
    if (!block)
        block = malloc(sizeof(*block) + capacity_bytes);
    if (block)
        *block = (struct queue_block){.capacity_bytes = capacity_bytes};
    return block;
}

struct queue *queue_new(size_t wake_bytes)
{
    struct queue *queue = calloc(1, sizeof(*queue));
    pthread_condattr_t attributes;

    if (!queue)
        return NULL;
    queue->wake_bytes = wake_bytes;
    queue->full_bytes = UINT64_MAX;
    pthread_mutex_init(&queue->lock, NULL);
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&queue->has_changed, &attributes);
    pthread_condattr_destroy(&attributes);
    queue->reader.block = queue->writer.block = take_block(queue, 0);
    if (queue->writer.block)
        return queue;
    queue_free(queue);
    return NULL;
}

void queue_free(struct queue *queue)
{
    if (!queue)
        return;
    for (struct queue_block *block = queue->reader.block, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    free(queue->spare);
    pthread_mutex_destroy(&queue->lock);
    pthread_cond_destroy(&queue->has_changed);
    free(queue);
}

void queue_limit(struct queue *queue, size_t full_bytes)
{
    pthread_mutex_lock(&queue->lock);
    queue->full_bytes = full_bytes;
    pthread_mutex_unlock(&queue->lock);
}

static struct queue_entry *entry_at(const struct queue_end *end)
{
    return (void *)(end->block->data + end->offset);
}

static void advance(struct queue_end *end, size_t size_bytes)
{
    end->offset += size_bytes;
    end->total_bytes += size_bytes;
}

void *queue_reserve(struct queue *queue, uint32_t type, size_t size_bytes)
{
    struct queue_end *writer = &queue->writer;

    size_bytes = (size_bytes + 7) & ~(size_t)7;
    if (writer->offset + size_bytes + sizeof(struct queue_entry) > writer->block->capacity_bytes) {
        queue_publish(queue);

        struct queue_block *block = take_block(queue, size_bytes);
        if (!block)
            return NULL;
        *entry_at(writer) = (struct queue_entry){0};
        writer->block->next = block;
        writer->block = block;
        writer->offset = 0;
    }

    struct queue_entry *entry = entry_at(writer);
    *entry = (struct queue_entry){type, (uint32_t)size_bytes};
    advance(writer, size_bytes);
    return entry;
}

void *queue_add(struct queue *queue, uint32_t type, size_t size_bytes)
{
    struct queue_entry *entry = queue_reserve(queue, type, size_bytes);

    if (entry)
        memset(entry + 1, 0, entry->size_bytes - sizeof(*entry));
    return entry;
}

static uint64_t waiting_bytes(const struct queue *queue)
{
    return queue->published_bytes - queue->consumed_bytes;
}

void queue_publish(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->published_bytes = queue->writer.total_bytes;

    bool is_pressing = waiting_bytes(queue) >= queue->wake_bytes;
    pthread_mutex_unlock(&queue->lock);
    if (!is_pressing)
        return;
    pthread_cond_broadcast(&queue->has_changed);
    pthread_mutex_lock(&queue->lock);
    while (waiting_bytes(queue) >= queue->full_bytes)
        pthread_cond_wait(&queue->has_changed, &queue->lock);
    pthread_mutex_unlock(&queue->lock);
}

void queue_close(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->published_bytes = queue->writer.total_bytes;
    queue->is_closed = true;
    pthread_cond_broadcast(&queue->has_changed);
    pthread_mutex_unlock(&queue->lock);
}

/* With the lock. */
static void note_consumed(struct queue *queue)
{
    if (waiting_bytes(queue) >= queue->full_bytes)
        pthread_cond_broadcast(&queue->has_changed);
    queue->consumed_bytes = queue->reader.total_bytes;
}

void queue_wait(struct queue *queue, int timeout_ms)
{
    uint64_t end_ns = (uint64_t)clock_read_ns(CLOCK_MONOTONIC) + (uint64_t)timeout_ms * NS_PER_MS;
    struct timespec end = {(time_t)(end_ns / NS_PER_SEC), (long)(end_ns % NS_PER_SEC)};

    pthread_mutex_lock(&queue->lock);
    note_consumed(queue);
    while (!queue->is_closed && waiting_bytes(queue) < queue->wake_bytes &&
           !pthread_cond_timedwait(&queue->has_changed, &queue->lock, &end))
        continue;
    pthread_mutex_unlock(&queue->lock);
}

bool queue_fetch(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    note_consumed(queue);
    queue->fetched_bytes = queue->published_bytes;

    bool is_open = !queue->is_closed;
    pthread_mutex_unlock(&queue->lock);
    return is_open;
}

static void leave_block(struct queue *queue)
{
    struct queue_block *block = queue->reader.block;

    queue->reader.block = block->next;
    queue->reader.offset = 0;
    pthread_mutex_lock(&queue->lock);
    note_consumed(queue);
    if (!queue->spare && block->capacity_bytes == BLOCK_BYTES) {
        queue->spare = block;
        block = NULL;
    }
    pthread_mutex_unlock(&queue->lock);
    free(block);
}

const struct queue_entry *queue_peek(struct queue *queue)
{
    if (queue->reader.total_bytes == queue->fetched_bytes)
        return NULL;
    if (!entry_at(&queue->reader)->size_bytes)
        leave_block(queue);
    return entry_at(&queue->reader);
}

void queue_pop(struct queue *queue)
{
    advance(&queue->reader, queue_peek(queue)->size_bytes);
}

bool queue_is_closed(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);

    bool is_closed = queue->is_closed;
    pthread_mutex_unlock(&queue->lock);
    return is_closed;
}

bool queue_is_pressing(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);

    bool is_pressing = waiting_bytes(queue) >= queue->wake_bytes;
    pthread_mutex_unlock(&queue->lock);
    return is_pressing;
}
