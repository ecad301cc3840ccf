#include "stacks/hosting.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>

#include "core/intern.h"

#define MAX_RUNTIMES 32
#define MAX_WARNINGS 256

struct hosting {
    struct runtime_host host;
    void (*warn)(void *context, const char *text);
    void *context;
    struct intern *warnings;
    struct table *recognised; /* struct binary * -> a bit for each runtime that it holds */
    size_t count;
    void *shared[MAX_RUNTIMES];
};

struct hosted {
    struct hosted *next;
    const struct runtime *runtime;
    struct binary *binary; /* a reference */
    struct runtime_target target;
    void *state; /* NULL if the runtime left the process be */
};

static void warn_once(void *context, const char *text)
{
    struct hosting *hosting = context;

    if (intern_find(hosting->warnings, text, strlen(text)) ||
        intern_count(hosting->warnings) >= MAX_WARNINGS)
        return;
    if (intern_string(hosting->warnings, text))
        hosting->warn(hosting->context, text);
}

struct hosting *hosting_new(bool wants_lines, void (*warn)(void *context, const char *text),
                            void *context)
{
    struct hosting *hosting = malloc(sizeof(*hosting));

    if (!hosting)
        return NULL;
    *hosting = (struct hosting){
        .host = {.wants_lines = wants_lines, .context = hosting, .warn = warn_once},
        .warn = warn,
        .context = context,
        .warnings = intern_new(),
        .recognised = table_new(sizeof(struct binary *), sizeof(uint32_t))};
    if (hosting->warnings && hosting->recognised)
        return hosting;
    hosting_free(hosting);
    return NULL;
}

void hosting_free(struct hosting *hosting)
{
    if (!hosting)
        return;
    for (size_t i = hosting->count; i--;)
        if (runtimes_all[i]->stop && hosting->shared[i])
            runtimes_all[i]->stop(hosting->shared[i]);
    intern_free(hosting->warnings);
    table_free(hosting->recognised);
    free(hosting);
}

void hosting_configure(struct hosting *hosting, struct bpf_object *object,
                       const struct target_options *targets)
{
    hosting->host.bpf = object;
    hosting->host.targets = targets;
    for (; hosting->count < MAX_RUNTIMES && runtimes_all[hosting->count]; hosting->count++)
        if (runtimes_all[hosting->count]->configure)
            runtimes_all[hosting->count]->configure(&hosting->host);
}

bool hosting_walks_in_bpf(const struct hosting *hosting)
{
    struct bpf_map *map =
        hosting->count ? bpf_object__find_map_by_name(hosting->host.bpf, ".rodata.heap") : NULL;
    size_t size_bytes;

    return map && *(const uint32_t *)bpf_map__initial_value(map, &size_bytes);
}

int hosting_start(struct hosting *hosting)
{
    for (size_t i = 0; i < hosting->count; i++)
        if (runtimes_all[i]->start &&
            !(hosting->shared[i] = runtimes_all[i]->start(&hosting->host)))
            return -ENOMEM;
    return 0;
}

void hosting_take_record(struct hosting *hosting, const struct record *record, size_t size_bytes)
{
    for (size_t i = 0; i < hosting->count; i++)
        if (runtimes_all[i]->take_record)
            runtimes_all[i]->take_record(hosting->shared[i], record, size_bytes);
}

void hosting_forget_binary(struct hosting *hosting, const struct binary *binary)
{
    table_remove(hosting->recognised, &binary);
}

static uint32_t runtimes_in(struct hosting *hosting, struct binary *binary)
{
    uint32_t *known = table_find(hosting->recognised, &binary), found = 0;

    if (known)
        return *known;
    for (size_t i = 0; i < hosting->count; i++)
        found |= (uint32_t)runtimes_all[i]->recognises(binary->object) << i;
    known = table_insert(hosting->recognised, &binary);
    if (known)
        *known = found;
    return found;
}

struct runtime_search {
    struct hosting *hosting;
    struct process *process;
    struct hosted **list;
};

static void attach(const struct runtime_search *search, size_t index, struct binary *binary,
                   uint64_t bias)
{
    struct hosting *hosting = search->hosting;
    struct hosted **link = search->list;

    for (; *link; link = &(*link)->next)
        if ((*link)->runtime == runtimes_all[index] &&
            ((*link)->state || (*link)->binary == binary))
            return;

    struct hosted *hosted = malloc(sizeof(*hosted));
    if (!hosted)
        return;
    *hosted = (struct hosted){
        .runtime = runtimes_all[index],
        .binary = binary,
        .target = {.memory = process_memory_of(search->process),
                   .start_stack = process_last_identity(search->process)->start_stack,
                   .object = binary->object,
                   .bias = bias}};
    binary_hold(binary);
    hosted->state =
        hosted->runtime->attach(hosting->shared[index], &hosting->host, &hosted->target);
    *link = hosted;
}

static void look_at(void *context, struct binary *binary, uint64_t bias)
{
    const struct runtime_search *search = context;

    for (uint32_t found = runtimes_in(search->hosting, binary); found; found &= found - 1)
        attach(search, (size_t)__builtin_ctz(found), binary, bias);
}

void hosting_update(struct hosting *hosting, struct process *process, struct hosted **list)
{
    for (struct hosted *hosted = *list; hosted; hosted = hosted->next)
        hosted->target.memory = process_memory_of(process);
    if (hosting->count)
        process_each_binary_if_changed(process, look_at,
                                       &(struct runtime_search){hosting, process, list});
}

void hosted_free(struct hosted *list)
{
    for (struct hosted *next; list; list = next) {
        next = list->next;
        if (list->state && list->runtime->detach)
            list->runtime->detach(list->state);
        binary_release(list->binary);
        free(list);
    }
}

bool hosted_is_urgent(const struct hosted *list)
{
    for (; list; list = list->next)
        if (list->state && list->runtime->step)
            return true;
    return false;
}

bool hosted_is_readable(const struct hosted *list)
{
    for (; list; list = list->next)
        if (list->state && list->runtime->is_readable && list->runtime->is_readable(list->state))
            return true;
    return false;
}

bool hosted_step(const struct hosted *list, const struct runtime_sample *sample,
                 struct unwind_walk *walk, struct runtime_stack *stack)
{
    for (; list; list = list->next)
        if (list->state && list->runtime->step &&
            list->runtime->step(list->state, sample, walk, stack))
            return true;
    return false;
}

void hosted_splice(const struct hosted *list, const struct runtime_sample *sample,
                   struct runtime_stack *stack)
{
    for (; list; list = list->next)
        if (list->state && list->runtime->splice)
            list->runtime->splice(list->state, sample, stack);
}
