/* Messages on stderr, each one line that starts with the command's name. Text is escaped. */
#pragma once

#include <stdbool.h>

#include "core/util.h"

void log_init(const char *command);
void log_set_verbose(bool verbose);
bool log_is_verbose(void);

void log_error(const char *format, ...) PRINTF_LIKE(1, 2);
void log_warning(const char *format, ...) PRINTF_LIKE(1, 2);
void log_status(const char *format, ...) PRINTF_LIKE(1, 2);
/* Only with --verbose. */
void log_debug(const char *format, ...) PRINTF_LIKE(1, 2);
/* Says that memory ran out, and returns -ENOMEM. */
int log_no_memory(void);

/* A line that the next message replaces. Only on a terminal. */
void log_progress(const char *format, ...) PRINTF_LIKE(1, 2);
void log_progress_end(void);

/* Whether `fd` is a terminal on which the user wants colour. */
bool wants_colour(int fd);
