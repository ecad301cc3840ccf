/* Runs CMD, held before its exec until the caller is ready. Failures are explained on stderr. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct launch_options {
    char **argv;
    const char *user; /* run as this name or number; may be NULL */
    /* Runs in the child, and may be NULL. It must be async-signal-safe. */
    void (*after_fork)(void *context);
    void *context;
};

struct launch;

/*
 * Finds the program and the user, and notes the signal settings and limits that CMD must inherit,
 * so call it before changing those. On failure it returns NULL and sets the status to exit with.
 */
struct launch *launch_new(const struct launch_options *options, int *exit_status);
/* CMD runs on if it has started. */
void launch_free(struct launch *launch);

/* The program's file, as found on PATH. */
const char *launch_path(const struct launch *launch);
pid_t launch_pid(const struct launch *launch);

/*
 * Before the fork: has the child store `value` in `flags[flag_index]` as its last act before the
 * exec, which needs no syscall. The memory must be shared.
 */
void launch_set_flag(struct launch *launch, unsigned char *flags, unsigned char value);
/* Makes the child. These two return 0 or a negative errno. */
int launch_fork(struct launch *launch);
/* Lets the child exec, and waits until it has. */
int launch_release(struct launch *launch, unsigned flag_index);

/* Whether CMD has ended, waiting for that at most `timeout_ms` (-1: for ever). */
bool launch_wait(struct launch *launch, int timeout_ms);
/* As a shell would give it, once CMD has ended. */
int launch_exit_status(const struct launch *launch);
/* The same for any wait status: the exit code, or 128 plus the signal. */
int shell_status(int wait_status);
