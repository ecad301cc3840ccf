/* The records of functions. */
#pragma once

#include "flow/tree_model.h"

void take_function(struct tree *tree, struct thread *thread, const struct function_record *record);
void take_script(struct tree *tree, struct thread *thread, const struct script_record *record);
void take_probes_off(struct tree *tree, const struct probes_off_record *record);
/* Closes the functions that a thread at `point` must have left. */
void move_to(struct tree *tree, struct thread *thread, struct stack_point point,
             const struct record *at);
/* As unwound, or else silently. The goroutines are those of the process `at`, or all for PID 0. */
void close_functions(struct tree *tree, struct thread *thread, const struct record *at,
                     bool is_unwound);
void close_goroutines(struct tree *tree, const struct record *at, bool is_unwound);
