/* Carries messages from one thread to another, in order and in bounded memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Every message starts with this. */
struct queue_entry {
    uint32_t type, size_bytes;
};

struct queue;

/* The reader is woken once `wake_bytes` are waiting. */
struct queue *queue_new(size_t wake_bytes);
void queue_free(struct queue *queue);
/* Once there is a reader: the writer waits while this much is unread. */
void queue_limit(struct queue *queue, size_t full_bytes);

/* The writer's side. */

/* A message of zeroes, to be filled in before the next call; NULL when memory is short. */
void *queue_add(struct queue *queue, uint32_t type, size_t size_bytes);
/* The same, with only its entry filled in. */
void *queue_reserve(struct queue *queue, uint32_t type, size_t size_bytes);
/* Hands over what was added. */
void queue_publish(struct queue *queue);
void queue_close(struct queue *queue);

/* The reader's side. */

/* Returns after the timeout, or sooner if the queue is closed or pressing. */
void queue_wait(struct queue *queue, int timeout_ms);
/* Takes in what has been published. Returns false if nothing more will be. */
bool queue_fetch(struct queue *queue);
const struct queue_entry *queue_peek(struct queue *queue);
void queue_pop(struct queue *queue);
bool queue_is_closed(struct queue *queue);
/* Whether `wake_bytes` are waiting. */
bool queue_is_pressing(struct queue *queue);
