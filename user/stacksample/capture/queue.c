#include "stacksample/capture/queue.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/clock.h"
#include "core/out.h"

#define BATCH_BYTES (128 * KIB)
#define PRESSING_BYTES (2 * MIB)
#define FULL_BYTES (4 * MIB)

struct queue {
    struct out batch, published, reading;
    size_t read_bytes;
    pthread_mutex_t lock; /* guards `published` and `is_closed` */
    pthread_cond_t has_changed;
    bool is_closed;
};

struct queue *queue_new(void)
{
    struct queue *queue = calloc(1, sizeof(*queue));

    if (queue) {
        queue->batch = queue->published = queue->reading = OUT_MEMORY;
        pthread_mutex_init(&queue->lock, NULL);
        pthread_cond_init(&queue->has_changed, NULL);
    }
    return queue;
}

void queue_free(struct queue *queue)
{
    if (!queue)
        return;
    out_free(&queue->batch);
    out_free(&queue->published);
    out_free(&queue->reading);
    pthread_mutex_destroy(&queue->lock);
    pthread_cond_destroy(&queue->has_changed);
    free(queue);
}

void *queue_add(struct queue *queue, enum message_type type, size_t size_bytes)
{
    size_bytes = (size_bytes + 7) & ~(size_t)7;
    if (queue->batch.size_bytes >= BATCH_BYTES)
        queue_publish(queue);

    char *room = out_reserve(&queue->batch, size_bytes);
    if (!room)
        return NULL;
    memset(room, 0, size_bytes);
    memcpy(room, &(struct message){type, (uint32_t)size_bytes}, sizeof(struct message));
    out_commit(&queue->batch, room + size_bytes);
    return room;
}

void queue_warn(struct queue *queue, const char *format, ...)
{
    char text[256];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    struct warning_message *message =
        queue_add(queue, MESSAGE_WARNING, sizeof(*message) + strlen(text) + 1);
    if (message)
        memcpy(message->text, text, strlen(text));
}

static void swap(struct out *a, struct out *b)
{
    struct out first = *a;

    *a = *b;
    *b = first;
}

void queue_publish(struct queue *queue)
{
    if (!queue->batch.size_bytes)
        return;
    pthread_mutex_lock(&queue->lock);
    while (queue->published.size_bytes >= FULL_BYTES)
        pthread_cond_wait(&queue->has_changed, &queue->lock);
    out_bytes(&queue->published, queue->batch.data, queue->batch.size_bytes);
    /* If memory is short the batch stays, and is tried again. */
    if (!queue->published.error)
        queue->batch.size_bytes = 0;
    queue->published.error = 0;
    if (queue->published.size_bytes >= PRESSING_BYTES)
        pthread_cond_broadcast(&queue->has_changed);
    pthread_mutex_unlock(&queue->lock);
}

void queue_close(struct queue *queue)
{
    queue_publish(queue);
    pthread_mutex_lock(&queue->lock);
    queue->is_closed = true;
    pthread_cond_broadcast(&queue->has_changed);
    pthread_mutex_unlock(&queue->lock);
}

void queue_wait(struct queue *queue, int timeout_ms)
{
    uint64_t end_ns = (uint64_t)clock_read_ns(CLOCK_MONOTONIC) + (uint64_t)timeout_ms * NS_PER_MS;
    struct timespec end = {(time_t)(end_ns / NS_PER_SEC), (long)(end_ns % NS_PER_SEC)};

    pthread_mutex_lock(&queue->lock);
    while (!queue->is_closed && queue->published.size_bytes < PRESSING_BYTES &&
           !pthread_cond_clockwait(&queue->has_changed, &queue->lock, CLOCK_MONOTONIC, &end))
        continue;
    pthread_mutex_unlock(&queue->lock);
}

void queue_fetch(struct queue *queue)
{
    if (queue_peek(queue))
        return;
    queue->read_bytes = queue->reading.size_bytes = 0;
    pthread_mutex_lock(&queue->lock);
    swap(&queue->reading, &queue->published);
    pthread_cond_broadcast(&queue->has_changed);
    pthread_mutex_unlock(&queue->lock);
}

const struct message *queue_peek(const struct queue *queue)
{
    if (queue->read_bytes == queue->reading.size_bytes)
        return NULL;
    return (const void *)(queue->reading.data + queue->read_bytes);
}

void queue_pop(struct queue *queue)
{
    queue->read_bytes += queue_peek(queue)->size_bytes;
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

    bool is_pressing = queue->published.size_bytes >= PRESSING_BYTES;
    pthread_mutex_unlock(&queue->lock);
    return is_pressing;
}
