#include "stacks/messages.h"

#include <stdio.h>

bool message_copy(struct queue *queue, const struct queue_entry *message)
{
    void *copy = queue_reserve(queue, message->type, message->size_bytes);

    return copy && memcpy(copy, message, message->size_bytes);
}

bool message_time(struct queue *queue, enum message_type type, struct time_message time)
{
    time.header = (struct queue_entry){type, sizeof(time)};
    return message_copy(queue, &time.header);
}

bool message_warn_list(struct queue *queue, const char *format, va_list arguments)
{
    char text[512];

    vsnprintf(text, sizeof(text), format, arguments);

    struct warning_message *message =
        queue_add(queue, MESSAGE_WARNING, sizeof(*message) + strlen(text) + 1);
    return message && memcpy(message->text, text, strlen(text) + 1);
}

bool message_warn(struct queue *queue, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    bool is_added = message_warn_list(queue, format, arguments);
    va_end(arguments);
    return is_added;
}

void message_report_losses(struct queue *queue, struct memory_losses *losses, uint64_t mono_ns,
                           int64_t origin_ns)
{
    struct time_message loss = {.origin_ns = origin_ns,
                                .mono_ns = mono_ns,
                                .lost_count = losses->count - losses->reported_count};

    if (loss.lost_count && message_time(queue, MESSAGE_LOST, loss))
        losses->reported_count = losses->count;
}
