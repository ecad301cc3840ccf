/* The records of syscalls. Each size must be at least that of the record's struct. */
#pragma once

#include "flow/tree_model.h"

/* Or a late one, which must come where its entry would have. */
void take_syscall_entry(struct tree *tree, struct thread *thread, const struct call_entry *entry,
                        size_t size_bytes);
void take_syscall_again(struct tree *tree, struct thread *thread, const struct call_entry *entry,
                        size_t size_bytes);
void take_syscall_exit(struct tree *tree, struct thread *thread, const struct call_exit *exit,
                       size_t size_bytes);
void take_syscall_found(struct tree *tree, struct thread *thread, const struct call_entry *entry,
                        size_t size_bytes);
