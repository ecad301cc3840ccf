#include "iotop/process.h"

#include <stdlib.h>
#include <string.h>

#include "core/file.h"

struct table *process_index_new(void)
{
    return table_new(sizeof(struct process_key), sizeof(struct process *));
}

struct process *process_get(struct table *index, const struct io_owner *owner)
{
    struct process_key key = {owner->pid, owner->process_start_ns};
    struct process **slot = table_insert(index, &key);

    if (!slot)
        return NULL;
    if (!*slot) {
        *slot = calloc(1, sizeof(**slot));
        if (!*slot) {
            table_remove(index, &key);
            return NULL;
        }
        **slot = (struct process){
            .key = key, .index = index, .is_kernel_thread = owner->is_kernel_thread};
    }
    (*slot)->references++;
    return *slot;
}

void process_put(struct process *process)
{
    if (!process || --process->references)
        return;
    table_remove(process->index, &process->key);
    free(process->title);
    free(process);
}

void process_rename(struct process *process, const struct io_owner *owner)
{
    if (owner->seen_ns < process->comm_ns)
        return;
    process->comm_ns = owner->seen_ns;
    memcpy(process->comm, owner->process_comm, COMM_BYTES - 1);
}

void process_set_title(struct process *process, const char *words, size_t size_bytes)
{
    /* A process that retitles itself pads what is left of the old title. */
    while (size_bytes && (!words[size_bytes - 1] || words[size_bytes - 1] == ' '))
        size_bytes--;

    char *title = size_bytes ? realloc(process->title, size_bytes + 1) : NULL;
    if (!title)
        return;
    memcpy(title, words, size_bytes);
    for (size_t i = 0; i < size_bytes; i++)
        if (!title[i])
            title[i] = ' ';
    title[size_bytes] = '\0';
    process->title = title;
}

void process_refresh_title(struct process *process, uint64_t tick)
{
    char words[TITLE_MAX_BYTES + 1];

    if (process->is_kernel_thread || process->alive_tick != tick || process->title_tick == tick)
        return;
    process->title_tick = tick;

    ssize_t length = proc_read_text((pid_t)process->key.pid, "cmdline", words, sizeof(words));
    if (length > 0)
        process_set_title(process, words, (size_t)length);
}

const char *process_short_title(const struct process *process)
{
    const char *title = process->title;

    if (!title || title[0] != '/')
        return title;

    const char *name = (const char *)memrchr(title, '/', strcspn(title, " ")) + 1;
    return *name && *name != ' ' ? name : title;
}
