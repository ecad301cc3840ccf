/* Turns a stack's record and pages into the frames of a message. */
#pragma once

#include "stacks/hosting.h"
#include "stacks/messages.h"

struct walk_input {
    const struct stack_record *record;
    struct stack_copy pages;
    struct process *process;
    const struct hosted *runtimes;
    bool is_asleep;
};

struct stack_walker;

struct stack_walker *stack_walker_new(bool wants_lines);
void stack_walker_free(struct stack_walker *walker);

/*
 * Fills in the frames and what describes them, and a runtime's name for the thread. The message
 * lasts until the next call. NULL when memory is short.
 */
struct stack_message *stack_walker_run(struct stack_walker *walker, const struct walk_input *input);
