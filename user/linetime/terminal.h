/*
 * The pseudo-terminal that CMD writes to, and the signals that are passed on to CMD.
 *
 * When the user's terminal is both our input and our output, CMD gets the new one in its place,
 * and keys are relayed. Otherwise only its stdout and stderr change: it keeps our standard input,
 * our process group and the real /dev/tty, so its password prompts and job control need no help.
 * One may exist at a time.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <sys/types.h>

struct terminal;

/* Says why on stderr if it returns NULL. */
struct terminal *terminal_new(void);
/* Puts the user's terminal back as it was. */
void terminal_free(struct terminal *terminal);

/* The after_fork hook of struct launch_options. */
void terminal_enter(void *context);
/* Starts to pass keys and signals to CMD. */
void terminal_start(struct terminal *terminal, pid_t pid);
/* Call it once CMD has been reaped, as its PID may then be another's. */
void terminal_stop(struct terminal *terminal);

/* CMD's output. It does not block. */
int terminal_output_fd(const struct terminal *terminal);
/* The end that CMD writes to. */
int terminal_slave_fd(const struct terminal *terminal);
/* What to wait for before the next terminal_relay(). Its descriptor may be -1. */
struct pollfd terminal_relay_event(const struct terminal *terminal);
void terminal_relay(struct terminal *terminal);
