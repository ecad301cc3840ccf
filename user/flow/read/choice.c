#include "flow/read/choice.h"

#include <errno.h>
#include <stdlib.h>

#include "core/intern.h"
#include "core/log.h"
#include "core/table.h"
#include "flow/functions/pattern.h"

struct saved_choice {
    const struct flow_options *options;
    struct table *pids;
    /* The trace may be of another architecture, so syscalls go by name. */
    struct intern *known_names, *chosen_names, *strings;
    struct pattern patterns[];
};

static int fill(struct saved_choice *choice)
{
    const struct flow_options *options = choice->options;

    if (!choice->pids || !choice->known_names || !choice->chosen_names || !choice->strings)
        return log_no_memory();
    for (size_t i = 0; i < options->targets.pid_count; i++)
        if (!table_insert(choice->pids, &options->targets.pids[i]))
            return log_no_memory();
    for (unsigned index = 0; index < CALL_INDEXES; index++) {
        const char *name = syscall_at(index)->name;

        if (!intern_string(choice->known_names, name) ||
            (options->selection.has_syscall[index] && !intern_string(choice->chosen_names, name)))
            return log_no_memory();
    }
    for (size_t i = 0; i < options->pattern_count; i++)
        if (pattern_parse(&choice->patterns[i], options->patterns[i], choice->strings))
            return -EINVAL;
    return 0;
}

struct saved_choice *saved_choice_new(const struct flow_options *options)
{
    struct saved_choice *choice =
        malloc(sizeof(*choice) + options->pattern_count * sizeof(*choice->patterns));

    if (!choice) {
        log_no_memory();
        return NULL;
    }
    *choice = (struct saved_choice){options, table_new(sizeof(uint32_t), sizeof(bool)),
                                    intern_new(), intern_new(), intern_new()};
    if (!fill(choice))
        return choice;
    saved_choice_free(choice);
    return NULL;
}

void saved_choice_free(struct saved_choice *choice)
{
    if (!choice)
        return;
    table_free(choice->pids);
    intern_free(choice->known_names);
    intern_free(choice->chosen_names);
    intern_free(choice->strings);
    free(choice);
}

bool saved_choice_has_process(const struct saved_choice *choice, uint32_t pid)
{
    return !choice->options->targets.pid_count || table_find(choice->pids, &pid);
}

bool saved_choice_has_call(const struct saved_choice *choice, enum call_kind kind, const char *name)
{
    const struct flow_options *options = choice->options;

    if (kind == KIND_BLOCK)
        return call_selection_has_block(&options->selection);
    if (kind == KIND_SYSCALL)
        return !options->selection.is_narrowed ||
               (intern_find(choice->known_names, name, strlen(name))
                    ? intern_find(choice->chosen_names, name, strlen(name)) != 0
                    : options->selection.has_syscall[CALL_UNKNOWN]);
    for (size_t i = 0; i < options->pattern_count; i++)
        if (pattern_matches(&choice->patterns[i], name, name))
            return true;
    /* As in a live trace, one who chooses syscalls gets functions only by asking. */
    return !options->pattern_count &&
           (options->language || !(options->selection.is_narrowed || options->wants_failures_only));
}

int saved_choice_follow(struct saved_choice *choice, const struct event *event)
{
    const struct target_options *targets = &choice->options->targets;

    if (event->type == EVENT_PROCESS_EXIT)
        table_remove(choice->pids, &event->pid);
    if (event->type != EVENT_FORK || !targets->pid_count || targets->no_children)
        return 0;
    return table_insert(choice->pids, &(uint32_t){(uint32_t)event->value}) ? 0 : -ENOMEM;
}
