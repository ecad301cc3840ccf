/* Carries messages from one thread to another, in order and in bounded memory. */
#pragma once

#include "core/util.h"
#include "stacksample/capture/messages.h"

struct queue;

struct queue *queue_new(void);
void queue_free(struct queue *queue);

/* The writer's side. */

/* A message of zeroes, to be filled in before the next call; NULL when memory is short. */
void *queue_add(struct queue *queue, enum message_type type, size_t size_bytes);
void queue_warn(struct queue *queue, const char *format, ...) PRINTF_LIKE(2, 3);
/* Hands over what was added. It waits while the reader is far behind. */
void queue_publish(struct queue *queue);
void queue_close(struct queue *queue);

/* The reader's side. */

/* Returns after the timeout, or sooner if the queue is closed or pressing. */
void queue_wait(struct queue *queue, int timeout_ms);
/* Takes in what was published, if all earlier messages were read. */
void queue_fetch(struct queue *queue);
const struct message *queue_peek(const struct queue *queue);
void queue_pop(struct queue *queue);
bool queue_is_closed(struct queue *queue);
/* Whether so much is waiting that the reader should not dawdle. */
bool queue_is_pressing(struct queue *queue);
