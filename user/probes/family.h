/* The processes that are targets now: those listed, with their descendants, or those of a cgroup.
 */
#pragma once

#include "core/target_options.h"

/* Start it as zeroes; the owner frees `pids`. */
struct family {
    pid_t *pids;
    size_t count, capacity;
};

/* Replaces the contents. Returns 0 or -ENOMEM. */
int family_find(struct family *family, const struct target_options *targets);
/* Whether a process outside the family is running the executable that is open as `fd`. */
bool family_shares_executable(const struct family *family, int fd);
/*
 * A thread through which the process's memory can be reached, other than `ended`: the main one
 * unless that has exited. If there is none, `ended` or else `pid`.
 */
pid_t family_living_thread(pid_t pid, pid_t ended);
